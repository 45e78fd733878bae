//! Runs the `bifolio` command as a user would.
#![allow(clippy::unwrap_used, reason = "the helpers of tests may fail as tests do")]

use std::fs;
use std::process::{Command, Output};

use tempfile::TempDir;

const CSV: &str = "id,city,zip,price\n1,Oslo,0150,2.5\n2,\"Lima, Peru\",15001,\n3,Ærø,5970,-1.25\n";

struct Folder(TempDir);

impl Folder {
    /// With `csv` as a.csv and a.bfo.
    fn new(csv: &str) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join("a.csv"), csv).unwrap();
        folder.prints(&["convert", "a.csv", "a.bfo"]);
        folder
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_bifolio"));
        command.args(arguments).current_dir(&self.0);
        command
    }

    fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    fn prints(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    fn fails(&self, arguments: &[&str], cause: &str) {
        let output = self.run(arguments);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && message.contains(cause), "{message}");
    }
}

#[test]
fn converts_to_and_from_each_format() {
    let folder = Folder::new(CSV);
    for other in ["b.csv", "b.parquet", "b.arrow", "b.arrows"] {
        folder.prints(&["convert", "a.bfo", other]);
        folder.prints(&["convert", other, "b.bfo", "--force", "--profile", "compact"]);
        assert_eq!(folder.prints(&["cat", "b.bfo", "--format", "csv"]), CSV, "{other}");
    }
}

#[test]
fn cat_selects_columns_and_rows() {
    let folder = Folder::new(CSV);
    let cat = |arguments: &[&str]| folder.prints(&[&["cat", "a.bfo"], arguments].concat());
    let jsonl = cat(&["--columns", "price,id", "--rows", "1..", "--format", "jsonl"]);
    assert_eq!(jsonl, "{\"price\":null,\"id\":2}\n{\"price\":-1.25,\"id\":3}\n");
    assert_eq!(
        cat(&[
            "--columns",
            "id",
            "--where",
            "city LIKE 'L%' OR price < 0",
            "--limit",
            "1",
            "--format",
            "csv"
        ]),
        "id\n2\n"
    );
    assert_eq!(cat(&["--columns", "id", "--where", "id > 9", "--format", "csv"]), "id\n");
    assert_eq!(cat(&["--columns", "id", "--rows", "10..20", "--format", "csv"]), "id\n");
    let table = cat(&["--rows", "..99"]);
    assert!(
        table.lines().count() == 5 && table.contains("Lima, Peru") && table.contains("null"),
        "{table}"
    );
}

#[test]
fn a_table_shows_control_characters_escaped() {
    let folder = Folder::new("a\x1b[2J\nb\x1b[31m\n");
    for command in ["cat", "inspect"] {
        let text = folder.prints(&[command, "a.bfo"]);
        assert!(!text.contains('\x1b') && text.contains("a\\u{1b}[2J"), "{text}");
    }
}

#[test]
fn inspect_lists_each_column() {
    let text = Folder::new(CSV).prints(&["inspect", "a.bfo"]);
    assert!(text.starts_with("3 rows, 4 columns"), "{text}");
    assert!(text.lines().any(|line| line.contains("price") && line.contains("Float64")), "{text}");
}

#[test]
fn failures_name_their_cause_and_lose_nothing() {
    let folder = Folder::new(CSV);
    fs::write(folder.0.path().join("ragged.csv"), "a,b\n1,2\n3\n").unwrap();
    folder.fails(&["convert", "a.csv", "a.bfo"], "--force");
    folder.fails(&["convert", "ragged.csv", "a.bfo", "--force"], "ragged.csv");
    folder.fails(&["convert", "missing.csv", "b.bfo"], "missing.csv");
    folder.fails(&["convert", "a.csv", "a.xlsx"], "must end in");
    folder.fails(&["cat", "a.csv"], "not a Bifolio file");
    folder.fails(&["cat", "a.bfo", "--columns", "cost"], "no column \"cost\"");
    folder.fails(&["cat", "a.bfo", "--where", "id = 'x'"], "Int64");
    assert_eq!(folder.prints(&["cat", "a.bfo", "--format", "csv"]), CSV);
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 3);
}

#[test]
fn verify_lists_damage_and_fails() {
    let folder = Folder::new(CSV);
    assert_eq!(folder.prints(&["verify", "a.bfo"]), "a.bfo is sound: 3 rows\n");
    let path = folder.0.path().join("a.bfo");
    let mut bytes = fs::read(&path).unwrap();
    let city = bytes.windows(8).position(|window| window == b"OsloLima").unwrap();
    bytes[city] ^= 1;
    fs::write(&path, &bytes).unwrap();
    folder.fails(&["verify", "a.bfo"], "a.bfo is damaged");
    let list = String::from_utf8(folder.run(&["verify", "a.bfo"]).stdout).unwrap();
    assert!(
        list.starts_with("column \"city\", rows 0..3: ") && list.lines().count() == 1,
        "{list}"
    );
    assert_eq!(
        folder.prints(&["cat", "a.bfo", "--columns", "id", "--format", "csv"]),
        "id\n1\n2\n3\n"
    );

    fs::write(&path, &bytes[..city]).unwrap();
    folder.fails(&["verify", "a.bfo"], "cut short");
}

#[test]
fn a_store_takes_files_and_is_looked_after() {
    let folder = Folder::new(CSV);
    let store = |arguments: &[&str]| folder.prints(&[&["store"], arguments].concat());
    store(&["ingest", "s", "t", "a.csv", "a.bfo"]);
    (0..2).for_each(|_| _ = store(&["ingest", "s", "t", "a.bfo", "--token", "monday"]));
    let listed = || {
        store(&["ls", "s"])
            .lines()
            .last()
            .unwrap()
            .split_whitespace()
            .take(5)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(listed(), "t 4 9 0 3");
    assert_eq!(store(&["compact", "s"]), "t: merged 3 files into 1\n");
    assert!(store(&["ls", "s", "--history"]).contains("compact 3 files"));
    let cat = ["cat", "s", "t", "--columns", "id", "--where", "price > 0", "--format", "csv"];
    assert_eq!(store(&cat), "id\n1\n1\n1\n");
    assert_eq!(store(&[&cat[..], &["--at", "2"]].concat()), "id\n1\n1\n");
    store(&["vacuum", "s", "--retain", "0s"]);
    folder.fails(&["store", "cat", "s", "t", "--at", "2"], "removed by a vacuum");

    fs::write(folder.0.path().join("other.csv"), "id\nx\n").unwrap();
    folder.fails(&["store", "ingest", "s", "t", "a.csv", "other.csv"], "column \"id\" is Int64");
    folder.fails(&["store", "compact", "typo"], "there is no store");
    assert_eq!(
        (listed().as_str(), store(&["verify", "s"]).as_str()),
        ("t 4 9 0 1", "s is sound\n")
    );
    fs::remove_dir_all(folder.0.path().join("s/data")).unwrap();
    folder.fails(&["store", "verify", "s"], "s is damaged");
}

#[test]
fn a_store_takes_each_format_from_standard_input() {
    let (folder, mut expected) = (Folder::new(CSV), "id\n".to_owned());
    for name in ["b.csv", "b.parquet", "b.arrow", "b.bfo", "b.arrows"] {
        folder.prints(&["convert", "a.bfo", name]);
        let mut ingest = folder.command(&["store", "ingest", "s", "t"]);
        let output =
            ingest.stdin(fs::File::open(folder.0.path().join(name)).unwrap()).output().unwrap();
        assert!(output.stderr.starts_with(b"added 3 rows to t"), "{output:?}");
        expected += "1\n2\n3\n";
    }
    // As a loop over a producer writes them.
    let (path, one) =
        (folder.0.path().join("two.arrows"), fs::read(folder.0.path().join("b.arrows")).unwrap());
    fs::write(&path, one.repeat(2)).unwrap();
    let output = folder
        .command(&["store", "ingest", "s", "u"])
        .stdin(fs::File::open(&path).unwrap())
        .output()
        .unwrap();
    assert!(output.stderr.starts_with(b"added 6 rows to u"), "{output:?}");
    folder.prints(&["convert", "two.arrows", "two.bfo"]);
    assert!(folder.prints(&["inspect", "two.bfo"]).starts_with("6 rows"));
    fs::write(&path, [&one[..], b"junk at the end"].concat()).unwrap();
    folder.fails(&["convert", "two.arrows", "junk.bfo"], "two.arrows");
    assert_eq!(
        folder.prints(&["store", "cat", "s", "t", "--columns", "id", "--format", "csv"]),
        expected
    );
}

#[test]
fn csv_cells_keep_their_meaning() {
    let kept = "phone,id,exact,huge,day,mixed\n+4712345678,12345678901234567890,12345678901234567.89,2E999,0000-00-00,2020-01-01T00:00:00Z\n\
                1,1,1.5,1.5,2020-01-01,2020-01-01T00:00:00\n";
    assert_eq!(Folder::new(kept).prints(&["cat", "a.bfo", "--format", "csv"]), kept);
    let zoned = Folder::new("at,x\n2020-01-01T00:00:00+05:00,0.30000000000000004\n");
    assert_eq!(
        zoned.prints(&["cat", "a.bfo", "--format", "jsonl"]),
        "{\"at\":\"2019-12-31T19:00:00Z\",\"x\":0.30000000000000004}\n"
    );
}
