//! `cat`, `inspect` and the help.

use std::io::Read;
use std::sync::Arc;

use arrow_array::types::TimestampSecondType;
use arrow_array::*;
use bifolio::Query;

use crate::*;

fn with_column(array: ArrayRef) -> Folder {
    Folder::with_batches(&[arrays::batch_of(array)])
}

fn with_noise() -> Folder {
    let noise = (0..100_000i64).map(|n| n.pow(3).wrapping_mul(6_364_136_223_846_793_005));
    with_column(Arc::new(Int64Array::from_iter_values(noise)))
}

#[test]
fn cat_selects_columns_and_rows() {
    let folder = Folder::new(CSV);
    let cat = |arguments: &[&str]| folder.prints(&[&["cat", "a.bfo"], arguments].concat());
    let jsonl = cat(&["--columns", "price,id", "--rows", "1..", "--format", "jsonl"]);
    assert_eq!(jsonl, "{\"price\":null,\"id\":2}\n{\"price\":-1.25,\"id\":3}\n");
    let ids =
        |arguments: &[&str]| cat(&[&["--columns", "id", "--format", "csv"], arguments].concat());
    assert_eq!(ids(&["--where", "city LIKE 'L%' OR price < 0", "--limit", "1"]), "id\n2\n");
    assert_eq!(ids(&["--where", "id > 9"]), "id\n");
    assert_eq!(ids(&["--rows", "10..20"]), "id\n");
    assert_eq!(ids(&["--rows", "-2.."]), "id\n2\n3\n");
    assert_eq!(ids(&["--rows", "-9..-2"]), "id\n1\n");
    let table = cat(&["--rows", "..99"]);
    assert!(
        table.lines().count() == 5 && table.contains("Lima, Peru") && table.contains("null"),
        "{table}"
    );
    assert!(cat(&["--cell-width", "5"]).contains(" Lima… "));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let folder = with_noise();
    let cat = ["table", "csv", "json"].map(|format| vec!["cat", "a.bfo", "--format", format]);
    let convert =
        ["bfo", "parquet", "arrows"].map(|format| vec!["convert", "a.bfo", "-", "--to", format]);
    for arguments in cat.iter().chain(&convert) {
        let mut child = folder.spawn(arguments);
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        assert_eq!(succeeded(child.wait_with_output().unwrap()).1, "", "{arguments:?}");
    }
}

#[test]
fn only_spreadsheet_output_defuses_formulas() {
    let exact = "=h,n\n=1+1,-5\n\" @x\",2\n\"a;-b\",3\nsafe-ish,4\n";
    let folder = Folder::new(exact);
    assert_eq!(folder.prints(&["cat", "a.bfo", "--format", "csv"]), exact);
    let defused = "\u{FEFF}'=h,n\n'=1+1,-5\n' @x,2\n\"a;'-b\",3\nsafe-ish,4\n";
    assert_eq!(folder.prints(&["cat", "a.bfo", "--format", "csv", "--spreadsheet"]), defused);
    folder.prints(&["convert", "a.bfo", "b.csv", "--spreadsheet"]);
    assert_eq!(folder.read("b.csv"), defused.as_bytes());
    folder.fails(&["cat", "a.bfo", "--spreadsheet"], USAGE, "--format csv");
    let tabs = ["cat", "a.bfo", "--format", "tsv", "--spreadsheet"];
    assert_eq!(Folder::new("a\n\"b,=1\"\n").prints(&tabs), "\u{FEFF}a\n\"b,'=1\"\n");
}

#[test]
fn a_null_among_a_dictionarys_values_is_printed_as_null() {
    let values = Arc::new(Float64Array::from(vec![Some(f64::NAN), None]));
    let folder = with_column(Arc::new(DictionaryArray::new(Int8Array::from(vec![0, 1]), values)));
    assert_eq!(
        folder.prints(&["cat", "a.bfo", "--format", "jsonl"]),
        "{\"x\":\"NaN\"}\n{\"x\":null}\n"
    );
}

fn times_in_a_list(seconds: i64) -> ArrayRef {
    Arc::new(ListArray::from_iter_primitive::<TimestampSecondType, _, _>([Some([Some(seconds)])]))
}

#[test]
fn a_time_that_has_no_spelling_is_refused() {
    let arrays: [ArrayRef; 6] = [
        Arc::new(TimestampSecondArray::from(vec![8_210_266_876_799]).with_timezone("+14:00")),
        Arc::new(Date32Array::from(vec![0, i32::MAX])),
        Arc::new(Time32SecondArray::from(vec![86_400])),
        Arc::new(DurationMillisecondArray::from(vec![i64::MIN, 0])),
        times_in_a_list(i64::MAX),
        arrays::in_a_list(Arc::new(DurationSecondArray::from(vec![i64::MAX]))),
    ];
    for folder in arrays.map(with_column) {
        folder.fails(&["cat", "a.bfo"], UNSUPPORTED, "column \"x\"");
        for output in ["b.csv", "b.jsonl"] {
            folder.fails(&["convert", "a.bfo", output], UNSUPPORTED, "column \"x\"");
        }
    }
}

#[test]
fn parquet_gets_times_in_units_that_it_has() {
    let cases: [(ArrayRef, _, _); 3] = [
        (Arc::new(Date64Array::from(vec![86_400_000])), "Date32", "1970-01-02"),
        (Arc::new(Time32SecondArray::from(vec![61])), "Time32(ms)", "00:01:01"),
        (times_in_a_list(61), "List(Timestamp(ms))", "1970-01-01T00:01:01"),
    ];
    for (array, data_type, value) in cases {
        let folder = with_column(array);
        folder.prints(&["convert", "a.bfo", "b.parquet"]);
        let table = folder.table(&["b.parquet"]);
        assert!(table.types == data_type && table.csv.contains(value), "{}", table.types);
    }
    for array in [Arc::new(Date64Array::from(vec![1])), times_in_a_list(i64::MAX)] {
        with_column(array).fails(&["convert", "a.bfo", "b.parquet"], UNSUPPORTED, "doesn't fit");
    }
}

#[test]
fn a_table_shows_control_characters_escaped() {
    let folder = Folder::new("a\x1b[2J\nb\x1b[31m\n");
    for command in ["cat", "inspect"] {
        let text = folder.prints(&[command, "a.bfo"]);
        assert!(!text.contains('\x1b') && text.contains("a\\u{1b}[2J"), "{text}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_progress_and_no_control_character_from_a_file() {
    let folder = Folder::new("a\nb\x1b]0;title\x07\n");
    let on_terminal = |arguments: &str| {
        let mut script = Command::new("script");
        script.args(["--quiet", "--command", &format!("\"$BIFOLIO\" {arguments}"), "/dev/null"]);
        script
            .env("BIFOLIO", env!("CARGO_BIN_EXE_bifolio"))
            .env("TERM", "xterm")
            .env("SHELL", "/bin/sh");
        succeeded(script.current_dir(&folder.0).output().unwrap()).0
    };
    for arguments in
        ["cat a.bfo --format csv", "convert a.bfo - --to tsv", "convert a.bfo /dev/tty --to csv"]
    {
        let shown = on_terminal(arguments);
        assert!(shown.contains("b\\u{1b}]0;title\\u{7}") && !shown.contains('\x07'), "{shown}");
    }
    assert!(on_terminal("convert a.bfo - --to parquet").contains("isn't text"));
    let shown = on_terminal("convert a.csv b.bfo");
    assert!(shown.contains("reading") && shown.contains(" left"), "{shown}");
}

#[test]
fn inspect_lists_each_column() {
    let text = Folder::new(CSV).prints(&["inspect", "a.bfo"]);
    assert!(text.starts_with("3 rows, 4 columns"), "{text}");
    assert!(text.lines().any(|line| line.contains("price") && line.contains("Float64")), "{text}");
    assert!(with_noise().prints(&["inspect", "a.bfo"]).contains(&format!("% {}", "█".repeat(19))));
}

#[test]
fn inspect_says_what_a_lookup_reads() {
    let folder = with_noise();
    let report: serde_json::Value = folder.prints(&["inspect", "a.bfo", "--json"]).parse().unwrap();
    assert_eq!(
        (&report["rows"], &report["bytes"]),
        (&100_000.into(), &folder.read("a.bfo").len().into())
    );
    let leaf = &report["leaves"][0];
    assert_eq!(
        (&leaf["path"], &leaf["type"], &leaf["pages"]),
        (&"x".into(), &"Int64".into(), &1.into())
    );

    let file = FileReader::open(folder.path("a.bfo"), ReaderOptions::default()).unwrap();
    let bytes_after =
        |row| file.read(Query::new().take([row])).map(|_| file.io_stats().bytes).unwrap();
    let first = bytes_after(0);
    let second = bytes_after(50_000);
    let ratio = (second - first) as f64 / leaf["lookup_bytes"].as_f64().unwrap();
    assert!((0.9..1.1).contains(&ratio), "{ratio}");
}

#[test]
fn help_has_examples_and_shells_have_completions() {
    let folder = Folder::empty();
    for command in
        [&[][..], &["convert"], &["cat"], &["inspect"], &["verify"], &["store", "ingest"]]
    {
        let help = folder.prints(&[command, &["--help"]].concat());
        assert!(help.contains(&format!(":\n  bifolio {}", command.join(" "))), "{help}");
    }
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(folder.prints(&["completions", shell]).contains("date-order"), "{shell}");
    }
}

#[test]
fn inspect_names_what_a_column_leans_on_unless_the_first_release_is_to_read_it() {
    let scrambled = (0..5000_u64).map(|row| row * row * 7919 % 1_000_003);
    let rows = String::from_iter(scrambled.map(|number| format!("{number},{}\n", number + 1)));
    let folder = Folder::new(&format!("start,end\n{rows}"));
    let references = |file| {
        let report: serde_json::Value =
            folder.prints(&["inspect", file, "--json"]).parse().unwrap();
        [0, 1].map(|leaf| report["leaves"][leaf]["leans_on"].to_string()).concat()
    };
    let latest = references("a.bfo");
    assert!([r#"[]["start"]"#, r#"["end"][]"#].contains(&latest.as_str()), "{latest}");
    folder.prints(&["convert", "a.csv", "first.bfo", "--compatibility", "1"]);
    assert_eq!(references("first.bfo"), "[][]");
}
