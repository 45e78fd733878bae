//! The partitions of a store's tables.

use crate::*;

const CLICKS: &str = "region,day,n\neu,2025-03-01,1\neu,2025-03-02,2\neu,2025-03-06,3\n../x,2025-03-02,4\n,2025-03-04,5\n";

/// Splits a command at its spaces.
pub fn words(command: &str) -> Vec<&str> {
    command.split(' ').collect()
}

pub fn with_clicks(flags: &str) -> Folder {
    let folder = Folder::with("a.csv", CLICKS);
    folder.prints(&words(&format!("store create s t {flags}")));
    folder.prints(&words("store ingest s t a.csv --valid-through 2025-03-07T01:00:00+01:00"));
    folder
}

#[test]
fn status_draws_the_coverage_and_names_the_holes() {
    let folder = with_clicks("--partition-by region,day --required region");
    let expected = "\
t: 5 rows, by region (required), day
  day 2025-03-01 ██·█·█ 2025-03-06
  missing 2025-03-03, 2025-03-05
  valid through 2025-03-07T00:00:00Z
  region null
    day 2025-03-04 █ 2025-03-04
    valid through 2025-03-07T00:00:00Z
  region \"../x\"
    day 2025-03-02 █ 2025-03-02
    valid through 2025-03-07T00:00:00Z
  region \"eu\"
    day 2025-03-01 ██···█ 2025-03-06
    missing 2025-03-03 to 2025-03-05
    valid through 2025-03-07T00:00:00Z
";
    assert_eq!(folder.prints(&words("store status s")), expected);
}

#[test]
fn a_long_strip_shows_even_one_missing_partition() {
    let present = (0..600).filter(|day| *day != 15 && !(300..320).contains(day));
    let folder =
        Folder::with("a.csv", present.fold("day\n".to_owned(), |csv, day| format!("{csv}{day}\n")));
    folder.prints(&words("store defaults s --partition-by day"));
    folder.prints(&words("store ingest s t a.csv"));
    let strip = format!("█▒{}··{}", "█".repeat(28), "█".repeat(28));
    assert!(
        folder
            .prints(&words("store status s t"))
            .contains(&format!("day 0 {strip} 599\n  missing 15, 300 to 319"))
    );
}

#[test]
fn partitions_are_chosen_and_replaced() {
    let folder = with_clicks("--partition-by region,day --required region");
    let cat = |flags: &str| {
        folder.prints(&words(&format!("store cat s t --columns n --format csv {flags}")))
    };
    assert_eq!(cat("--partition region=../x"), "n\n4\n");
    assert_eq!(cat("--null-partition region"), "n\n5\n");
    assert_eq!(cat("--partition region=eu --first day=2025-03-02 --last day=2025-03-05"), "n\n2\n");
    folder.fails(&words("store cat s t"), USAGE, "\"region\" is required");

    folder.write("b.csv", "region,day,n\neu,2025-03-02,20\n");
    folder.fails(&words("store replace s t b.csv"), USAGE, "--all");
    folder.fails(&words("store replace s t b.csv --partition region=us"), USAGE, "wasn't chosen");
    folder.prints(&words(
        "store replace s t b.csv --partition region=eu --last day=2025-03-03 --scheduled",
    ));
    assert_eq!(cat("--partition region=eu"), "n\n3\n20\n");
    folder.prints(&words(
        "store replace s t --empty --partition region=eu --partition day=2025-03-06",
    ));
    assert_eq!(cat("--partition region=eu"), "n\n20\n");
    assert!(folder.prints(&words("store status s")).contains("███··█"));
    let history = folder.prints(&words("store ls s --history"));
    let asked = history
        .lines()
        .filter(|line| line.contains("replace"))
        .map(|line| line.split_whitespace().nth(2));
    assert_eq!(Vec::from_iter(asked), [Some("schedule"), Some("person")]);
}

#[test]
fn wrong_partition_columns_are_refused() {
    let folder = Folder::empty();
    folder.fails(&words("store create s t --partition-by at:week"), USAGE, "hour, day");
    folder.fails(&words("store create s t --partition-by a --required b"), USAGE, "\"b\"");
    folder.fails(&words("store defaults s --partition day=1"), USAGE, "--schedule");
}

#[cfg(not(feature = "sql"))]
#[test]
fn a_build_without_sql_says_how_to_get_it() {
    for command in [&["sql", "SELECT 1"][..], &words("store refresh s")] {
        Folder::empty().fails(command, UNSUPPORTED, "--features sql");
    }
}
