//! Text of several blocks, whose later rows say what the first ones don't.

use crate::*;

/// So that a few thousand rows fill more than two blocks.
const ROWS: usize = 2500;

fn filler() -> String {
    "x".repeat(1000)
}

fn csv(delimiter: char, usual: &str, last: &str) -> String {
    let row = |cell: &str| format!("{cell}{delimiter}{}\n", filler());
    format!("a{delimiter}filler\n{}{}", row(usual).repeat(ROWS), row(last))
}

/// The type of the first column, and its first and last values.
fn ends(table: &Table) -> [&str; 3] {
    assert_eq!(table.csv.lines().count(), ROWS + 2);
    let [first, last] = [table.csv.lines().nth(1), table.csv.lines().last()];
    [
        table.types.split(' ').next(),
        first.unwrap().split(',').next(),
        last.unwrap().split(',').next(),
    ]
    .map(Option::unwrap)
}

#[test]
fn a_late_row_widens_a_column_or_settles_its_spelling() {
    for (delimiter, usual, last, expected) in [
        (',', "1", "2.5", ["Float64", "1.0", "2.5"]),
        (',', "1.50", "007", ["Utf8", "1.50", "007"]),
        (',', "3.1", "3.10", ["Utf8", "3.1", "3.10"]),
        (',', "3.10", "3.1", ["Utf8", "3.10", "3.1"]),
        (',', "1000", "1 000", ["Utf8", "1000", "1 000"]),
        (',', "1000", "1e3", ["Utf8", "1000", "1e3"]),
        (',', "0.0000015", "1.5e-6", ["Utf8", "0.0000015", "1.5e-6"]),
        (',', "1.5e-07", "1.5e-7", ["Utf8", "1.5e-07", "1.5e-7"]),
        (',', "3.1", "3.20", ["Float64", "3.1", "3.2"]),
        (',', "", "7", ["Int64", "", "7"]),
        (',', "NA", "7", ["Int64", "", "7"]),
        (',', "03/04/2024", "25/04/2024", ["Date32", "2024-04-03", "2024-04-25"]),
        (
            ',',
            "2024-03-04",
            "2024-03-04 09:15",
            ["Timestamp(µs)", "2024-03-04T00:00:00", "2024-03-04T09:15:00"],
        ),
        ('\t', "1.234", "2,5", ["Float64", "1234.0", "2.5"]),
    ] {
        assert_eq!(ends(&read("a.csv", csv(delimiter, usual, last), &[])), expected);
    }
}

#[test]
fn a_late_row_is_named_by_its_line() {
    let place = format!("line {}, column \"a\"", ROWS + 2);
    read("a.csv", csv(',', "1", "oops"), &[]).notes(&format!("{place}: \"oops\""));
    refuses("a.csv", csv(';', "1", "1,234").replace('\n', "\r\n"), &place);
    refuses("a.csv", csv(',', "2024-01-01", "3/4/2024").replace('\n', "\r"), &place);
}

#[test]
fn a_pipe_is_widened_before_any_row_goes_out() {
    let arguments = ["convert", "-", "-", "--to", "csv"];
    let (printed, _) = succeeded(Folder::empty().feed(&arguments, csv(',', "1", "2.5")));
    assert!(printed == csv(',', "1.0", "2.5"));
}

#[test]
fn two_spellings_are_found_among_more_numbers_than_are_held_in_memory() {
    let numbers: String = (0..400_000).map(|n| format!("{n}.5\n")).collect();
    let text = format!("x\n{numbers}0.50\n");
    let arguments = ["convert", "a.csv", "-", "--to", "csv"];
    let (printed, told) = succeeded(Folder::with("a.csv", &text).run(&arguments));
    assert!(printed == text && told.contains("spells 0.5 in two ways"), "{told}");
}

#[test]
fn blocks_end_only_between_rows() {
    let row = |n| format!("{n},\"{}\n{n},\"\"é\"\"\n\"\n", "é,\n".repeat(n % 500));
    let rows: String = (0..ROWS).map(row).collect();
    let text = format!("n,text\n{rows}0,\"{}\"\n", "long\n".repeat(500_000));
    assert!(read("a.csv", &text, &[]).csv == text);
    assert!(read("a.csv", format!("{text}(a footer)\n"), &["--skip-footer", "1"]).csv == text);
}

#[test]
fn late_json_may_bring_keys_and_types() {
    let usual = format!("{{\"a\":1,\"b\":{{}},\"filler\":\"{}\"}},", filler()).repeat(ROWS);
    let table =
        read("a.json", format!("[{usual}{{\"a\":2.5,\"b\":{{\"c\":1}},\"new\":[true]}}]"), &[]);
    assert_eq!(ends(&table), ["Float64", "1.0", "2.5"]);
    assert!(table.csv.ends_with("\n2.5,\"{\"\"c\"\":1}\",,[true]\n"));

    let usual = usual.replace("{}", "0");
    let table = read("a.json", format!("[{usual}{{\"new\":true}}]"), &[]);
    assert!(table.csv.ends_with("\n,,,true\n"));
}

#[test]
fn json_may_be_cut_into_blocks_at_any_byte() {
    let tail = r#"","a":-1.5e3,"b":[true,null],"c":"\ud83d\ude00,}"}"#;
    for shift in 0..tail.len() {
        let row = format!("{{\"filler\":\"{}{tail}", "x".repeat((1 << 20) - 11 - shift));
        let (printed, _) = succeeded(
            Folder::with("a.json", row).run(&["convert", "a.json", "-", "--to", "jsonl"]),
        );
        assert!(
            printed.ends_with("x\",\"a\":-1500.0,\"b\":[true,null],\"c\":\"😀,}\"}\n"),
            "{shift}"
        );
    }
}
