//! Numbers, dates and the other types of cells.

use crate::*;

/// Checks the type and the values of a column of `cells`, which are separated by " | ".
#[track_caller]
fn column(cells: &str, flags: &[&str], data_type: &str, values: &str) -> Table {
    let lines =
        |cells: &str, line: fn(&str) -> String| cells.split(" | ").map(line).collect::<String>();
    let table =
        read("a.tsv", format!("n\tx\n{}", lines(cells, |cell| format!("1\t{cell}\n"))), flags);
    let csv = format!("n,x\n{}", lines(values, |value| format!("1,{value}\n")));
    let csv_without_quotes = table.csv.replace('"', "");
    Table { csv: csv_without_quotes, ..table }.is(&format!("Int64 {data_type}"), &csv)
}

#[test]
fn numbers_in_their_usual_spellings() {
    column(
        "1,234.5 | 12 | -1,000,000 | 1,23,456",
        &[],
        "Float64",
        "1234.5 | 12.0 | -1000000.0 | 123456.0",
    );
    column("1.234,5 | 1.234 | ,5", &[], "Float64", "1234.5 | 1234.0 | 0.5");
    column(
        "1\u{A0}234,5 | 1 235 | 1\u{202F}236 | 1'237",
        &[],
        "Float64",
        "1234.5 | 1235.0 | 1236.0 | 1237.0",
    );
    column("1,234,567 | \u{2212}8 |  9 ", &[], "Int64", "1234567 | -8 | 9");
    column("1.5E+3 | +0.5 | -0.0 | NaN | -inf", &[], "Float64", "1500.0 | 0.5 | -0.0 | NaN | -inf");
    let limits = "9223372036854775807 | -9223372036854775808";
    column(limits, &[], "Int64", limits);
    column("1 | NA | n/a | NULL | #N/A | \\N", &[], "Int64", "1 |  |  |  |  | ");
    column("TRUE | false | NA", &[], "Boolean", "true | false | ");
}

#[test]
fn every_double_comes_back_as_it_is_printed() {
    let mut state = 1u64;
    let mut next = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        state
    };
    let mut floats: Vec<f64> = (0..500).map(|_| f64::from_bits(next() >> 2)).collect();
    floats.extend((0..500).map(|n| (next() >> 24) as f64 / 10f64.powi(n % 14)));
    floats.extend([5e-324, f64::MAX, 0.1 + 0.2]);
    for print in [|x: &f64| format!("{x:?}\n"), |x: &f64| format!("{x:.18e}\n")] {
        let table =
            read("a.csv", format!("x\n{}", floats.iter().map(print).collect::<String>()), &[]);
        let back: Vec<f64> = table.csv.lines().skip(1).map(|line| line.parse().unwrap()).collect();
        assert!(table.types == "Float64" && back == floats, "{}", table.notes);
    }
}

#[test]
fn a_column_stays_text_if_a_type_would_change_a_cell() {
    for cells in [
        "1 | 007",
        "1 | +4712345678",
        "1 | 12345678901234567890",
        "1.5 | 9007199254740993",
        "1.5 | 1234567890123456.71",
        "1.5 | 0.123456789012345678",
        "1.5 | 01.2345678901234567",
        "1.5 | 2E999",
        "1.5 | 1e-999",
        "1.5 | 2,5",
        "1 | #DIV/0!",
        "192.168.100.200 | 10.100.100.100",
        "1.2.24 | 2024.1.5",
        "2024-01-01 | 0000-00-00",
        "2024-01-01 | 2023-02-29",
        "25/03/2024 | 03/25/2024",
        "2020-01-01T00:00:00Z | 2020-01-01T00:00:00",
        "NA | None",
        "3:10 | 2:00",
    ] {
        column(cells, &[], "Utf8", cells);
    }
}

#[test]
fn a_column_that_is_nearly_typed_gets_a_note_and_can_be_forced() {
    for (cells, name, data_type, values) in [
        ("007 | 12", "integer", "Int64", "7 | 12"),
        ("(7.25) | 3- | $1,200.50 | -€2", "float", "Float64", "-7.25 | -3.0 | 1200.5 | -2.0"),
        ("25/3/24 | 1/2/99", "date", "Date32", "2024-03-25 | 1999-02-01"),
    ] {
        let first = cells.split(" | ").next().unwrap();
        column(cells, &[], "Utf8", cells).notes(&format!("line 2, column \"x\": {first:?} makes"));
        column(cells, &["--type", &format!("x={name}")], data_type, values);
    }
    column("Y | no | 1", &["--type", "x=boolean"], "Boolean", "true | false | true");
    column("1.10 | 1,234", &["--type", "x=text"], "Utf8", "1.10 | 1,234");
    read("a.csv", "a,b\n1.10,3/4/2024\n", &["--all-text"]).is("Utf8 Utf8", "a,b\n1.10,3/4/2024\n");
    let arguments = ["convert", "a.csv", "a.bfo", "--type", "x=integer"];
    Folder::with("a.csv", "x\n1\n2.5\n").fails(
        &arguments,
        BAD_INPUT,
        "line 3, column \"x\": \"2.5\"",
    );
}

#[test]
fn dates_and_times_in_their_usual_spellings() {
    for cell in [
        "2024/3/25",
        "25/03/2024",
        "3/25/2024",
        "25.03.2024",
        "25-03-2024",
        "25 Mar 2024",
        "25-MAR-2024",
        "March 25, 2024",
    ] {
        column(cell, &[], "Date32", "2024-03-25");
    }
    column("04.03.2024 | 05/05/2024", &[], "Date32", "2024-03-04 | 2024-05-05");
    column(
        "3/25/2024 1:05 PM | 3/4/2024, 12:00:01 am | 2024-03-04 | 2024-03-04T09:15:00.25",
        &[],
        "Timestamp(µs)",
        "2024-03-25T13:05:00 | 2024-03-04T00:00:01 | 2024-03-04T00:00:00 | 2024-03-04T09:15:00.250",
    );
    column(
        "2020-01-01T00:00:00+05:30 | 2020-01-01 00:00:00 -0100 | 2020-01-01 00:00:00+01 | 2020-01-01 00:00 UTC",
        &[],
        "Timestamp(µs, \"UTC\")",
        "2019-12-31T18:30:00Z | 2020-01-01T01:00:00Z | 2019-12-31T23:00:00Z | 2020-01-01T00:00:00Z",
    );
    column("1969-12-31 23:59:59.123456789", &[], "Timestamp(ns)", "1969-12-31T23:59:59.123456789");
    column("09:15:00 | 9:15:01 PM", &[], "Time64(µs)", "09:15:00 | 21:15:01");
}

#[test]
fn what_is_ambiguous_names_its_line_its_column_and_the_flag() {
    let order = "line 3, column \"day\": \"03/04/2024\" could have the day or the month first; pass --date-order";
    refuses("a.csv", "day\n01/01/2024\n03/04/2024\n", order);
    column("03/04/2024 | 5/6/24", &["--date-order", "dmy"], "Date32", "2024-04-03 | 2024-06-05");
    column("03/04/2024", &["--date-order", "mdy"], "Date32", "2024-03-04");
    column("24/03/04", &["--date-order", "ymd"], "Date32", "2024-03-04");
    column("24-03-25", &["--type", "x=date"], "Date32", "2025-03-24").notes("--date-order ymd");

    let mark = "line 2, column \"x\": \"1.234\" could be thousands or a fraction; pass --decimal";
    refuses("a.csv", "n;x\n1;1.234\n", mark);
    refuses("a.tsv", "n\tx\n1\t1,234\n", "--decimal");
    column("1,234", &["--decimal", "comma"], "Float64", "1.234");
    column("1,234", &["--decimal", "point"], "Int64", "1234");
}

#[test]
fn other_columns_and_the_delimiter_settle_what_they_can() {
    read("a.csv", "a;b\n1.234;2,5\n", &[]).is("Int64 Float64", "a,b\n1234,2.5\n");
    read("a.csv", "a,b\n3/4/2024,25/4/2024\n", &[])
        .is("Date32 Date32", "a,b\n2024-04-03,2024-04-25\n");
    read("a.csv", "a,b\n4.3.2024,3/25/2024\n", &[])
        .is("Date32 Date32", "a,b\n2024-03-04,2024-03-25\n");
    let table = read("a.csv", "a,b\n1.234,\"1,234\"\n", &[]);
    table.is("Float64 Int64", "a,b\n1.234,1234\n").notes("is read as thousands");
    let table = read("a.csv", "a,b\n\"1,200\",x\n\"5,6\",y\n", &[]);
    table.is("Float64 Utf8", "a,b\n1.2,x\n5.6,y\n").notes("is read with decimal commas");
    read("a.csv", "a,b\n2.5,\"1,2\"\n", &[]).is("Float64 Utf8", "a,b\n2.5,\"1,2\"\n");
}

#[test]
fn a_column_that_is_said_to_be_text_settles_no_other() {
    let arguments = ["convert", "a.csv", "a.bfo", "--type", "part=text"];
    Folder::with("a.csv", "part;price\n1.2;1.234\n").fails(&arguments, BAD_INPUT, "--decimal");
}

#[test]
fn an_id_with_an_e_in_it_is_no_float() {
    read("a.csv", "id,ohms\n2310009E13,470e3\n", &[])
        .is("Utf8 Float64", "id,ohms\n2310009E13,470000.0\n");
}

#[test]
fn a_column_that_spells_a_number_in_two_ways_stays_text() {
    for cells in [
        "3.1 | 3.9 | 3.10",
        "2,50 | 2,5",
        "1 | 1.0",
        "0 | -0",
        "0.5 | .5",
        "0.5 | +0.5",
        "-8 | \u{2212}8",
        "1000 | 1e3",
        "1e3 | 1E3",
        "1e-05 | 0.00001",
        "1e-05 | 1e-5",
        "1,000,000 | 1000000",
        "0.1 | 0.10000000000000001",
        "inf | Infinity",
    ] {
        column(cells, &[], "Utf8", cells).notes("in two ways");
    }
    column("3.1 | 3.10", &["--type", "x=float"], "Float64", "3.1 | 3.1");
}

#[test]
fn different_numbers_may_be_written_differently() {
    column(
        "3.1 | 3.20 | 3.20 |  3.1 | 4 | 1e3",
        &[],
        "Float64",
        "3.1 | 3.2 | 3.2 | 3.1 | 4.0 | 1000.0",
    );
    column("0.0 | -0.0 | nan | NaN", &[], "Float64", "0.0 | -0.0 | NaN | NaN");
    read("a.jsonl", "{\"x\":3.1}\n{\"x\":3.10}", &[]).is("Float64", "x\n3.1\n3.1\n");
}

#[test]
fn two_spellings_may_be_in_two_inputs_or_in_a_stream() {
    let folder = Folder::with("a.csv", "x,y\n3.1,2.50\n");
    folder.write("b.csv", "x;y\n3,10;2,50\n");
    folder.table(&["a.csv", "b.csv"]).is("Utf8 Float64", "x,y\n3.1,2.5\n\"3,10\",2.5\n");
    succeeded(folder.feed(&["store", "ingest", "s", "t"], "x\n3.1\n3.10\n"));
    assert_eq!(folder.prints(&["store", "cat", "s", "t", "--format", "csv"]), "x\n3.1\n3.10\n");
}

#[test]
fn a_type_that_no_input_takes_gets_a_note() {
    let folder = Folder::new("zip\n1\n");
    folder.prints(&["convert", "a.csv", "a.parquet"]);
    let output = folder.run(&["convert", "a.parquet", "b.bfo", "--type", "zip=text"]);
    assert!(String::from_utf8(output.stderr).unwrap().contains("--type does nothing to \"zip\""));
}
