//! Formats, pipes, many inputs and failures.

use std::fs;

use crate::*;

const FORMATS: [&str; 8] = ["bfo", "csv", "tsv", "jsonl", "json", "parquet", "arrow", "arrows"];
const TYPES: &str = "Int64 Utf8 Utf8 Float64";

#[test]
fn converts_to_and_from_each_format_with_each_compression() {
    let folder = Folder::new(CSV);
    for format in FORMATS {
        for (ending, magic) in [("", &b""[..]), (".gz", b"\x1F\x8B"), (".ZST", b"\x28\xB5\x2F\xFD")]
        {
            let name = format!("b.{format}{ending}");
            folder.prints(&["convert", "a.bfo", &name]);
            assert!(folder.read(&name).starts_with(magic), "{name}");
            folder.table(&[&name, "--profile", "compact"]).is(TYPES, CSV);
        }
    }
}

#[test]
fn each_format_goes_through_pipes_and_is_known_by_its_content() {
    let folder = Folder::new(CSV);
    for format in FORMATS {
        for compress in [&[][..], &["--compress", "gzip"]] {
            let piped =
                folder.run(&[&["convert", "a.bfo", "-", "--to", format], compress].concat());
            let back = folder.feed(&["convert", "-", "-", "--to", "csv"], piped.stdout);
            assert_eq!(succeeded(back).0, CSV, "{format}");
        }
    }
}

#[cfg(unix)]
#[test]
fn a_device_is_read_and_written_in_place() {
    let arguments = ["convert", "/dev/stdin", "/dev/stdout", "--to", "csv"];
    assert_eq!(succeeded(Folder::empty().feed(&arguments, CSV)).0, CSV);
}

#[cfg(unix)]
#[test]
fn standard_output_by_its_path_is_appended_to() {
    let folder = Folder::new(CSV);
    let out = fs::File::options().append(true).open(folder.path("a.csv")).unwrap();
    let mut command = folder.command(&["convert", "a.bfo", "/dev/stdout", "--to", "csv", "-f"]);
    succeeded(command.stdout(out).output().unwrap());
    assert_eq!(folder.read("a.csv"), CSV.repeat(2).as_bytes());
}

#[test]
fn it_ends_with_the_sizes() {
    let (_, told) =
        succeeded(Folder::with("a.csv", "n\n1\n2\n").run(&["convert", "a.csv", "b.jsonl"]));
    assert_eq!(told, "a.csv (6 B) -> b.jsonl (16 B), 2 rows\n");
}

#[test]
fn a_table_without_rows_keeps_its_columns() {
    let folder = Folder::new("a,b\n");
    assert_eq!(folder.prints(&["convert", "a.bfo", "-", "--to", "csv"]), "a,b\n");
    assert_eq!(folder.prints(&["convert", "a.bfo", "-", "--to", "json"]), "[\n]\n");
}

#[test]
fn many_inputs_are_matched_by_name_and_keep_their_own_spelling() {
    let folder = Folder::with("us.csv", "day,n,zip\n3/25/2024,1,15001\n");
    folder.write("de.csv", "n;day;zip\n2,5;04.03.2024;0150\n");
    folder.write("more.jsonl", "{\"n\":3,\"ok\":true}\n");
    folder.table(&["us.csv", "de.csv", "more.jsonl"]).is(
        "Date32 Float64 Utf8 Boolean",
        "day,n,zip,ok\n2024-03-25,1.0,15001,\n2024-03-04,2.5,0150,\n,3.0,,true\n",
    );
    folder.write("early.csv", "day\n3/4/2024\n");
    folder.fails(&["convert", "early.csv", "de.csv", "b.bfo"], BAD_INPUT, "early.csv: line 2");
}

#[test]
fn text_takes_the_types_of_a_typed_input() {
    let folder = Folder::new(CSV);
    folder.write("b.csv", "zip,price\n12,3\n");
    folder.table(&["a.bfo", "b.csv"]).is(TYPES, &format!("{CSV},,12,3.0\n"));
    folder.prints(&["convert", "b.csv", "b.parquet"]);
    let conflict = "column \"zip\" is Utf8 in a.bfo, and Int64 in b.parquet";
    folder.fails(&["convert", "a.bfo", "b.parquet", "c.bfo"], BAD_INPUT, conflict);
}

#[test]
fn arrow_streams_may_lie_end_to_end() {
    let folder = Folder::new("n\n1\n");
    folder.prints(&["convert", "a.bfo", "a.arrows"]);
    let one = folder.read("a.arrows");
    read("two.arrows", one.repeat(2), &[]).is("Int64", "n\n1\n1\n");
    refuses("junk.arrows", [&one[..], b"junk at the end"].concat(), "junk.arrows");
}

#[test]
fn failures_have_their_own_status_and_lose_nothing() {
    let folder = Folder::new(CSV);
    folder.write("ragged.csv", "a,b\n1,2\n3\n");
    folder.fails(&["convert", "a.csv", "a.bfo"], EXISTS, "--force");
    folder.fails(&["convert", "ragged.csv", "a.bfo", "--force"], BAD_INPUT, "ragged.csv: line 3");
    folder.fails(
        &["convert", "a.bfo", "ragged.csv", "a.csv", "-f"],
        BAD_INPUT,
        "ragged.csv: line 3",
    );
    folder.fails(&["convert", "missing.csv", "b.bfo"], STORAGE, "missing.csv");
    folder.fails(&["convert", "a.csv", "missing/b.csv"], STORAGE, "missing/b.csv");
    folder.fails(&["convert", "a.csv"], USAGE, "name the output");
    folder.fails(&["convert", "a.csv", "a.xlsx"], USAGE, "--to");
    folder.fails(
        &["convert", "a.csv", "b.bfo", "--type", "cost=text"],
        USAGE,
        "no column \"cost\"",
    );
    folder.fails(&["cat", "a.csv"], DAMAGED, "not a Bifolio file");
    folder.fails(&["cat", "a.bfo", "--columns", "cost"], USAGE, "no column \"cost\"");
    folder.fails(&["cat", "a.bfo", "--where", "id = 'x'"], USAGE, "Int64");
    folder.fails(&["cat", "a.bfo", "--max-value-bytes", "1"], UNSUPPORTED, "a.bfo");
    assert_eq!(folder.prints(&["cat", "a.bfo", "--format", "csv"]), CSV);
    assert_eq!((folder.read("a.csv"), fs::read_dir(&folder.0).unwrap().count()), (CSV.into(), 3));
}

#[test]
fn a_file_that_is_cut_short_or_of_another_kind_is_refused() {
    let folder = Folder::new(CSV);
    for name in ["b.csv.gz", "b.jsonl.zst", "b.parquet", "b.arrow", "b.json"] {
        folder.prints(&["convert", "a.bfo", name]);
        let whole = folder.read(name);
        refuses(name, &whole[..whole.len() - 3], name);
    }
    refuses("book.csv", b"PK\x03\x04\x14\x00", "save it as CSV");
    refuses("image", b"GIF89a\x01\x00\x01\x00", "neither text");
    refuses("empty.csv", "", "it is empty");
}

#[test]
fn verify_lists_damage_and_fails() {
    let folder = Folder::new(CSV);
    assert_eq!(folder.prints(&["verify", "a.bfo"]), "a.bfo is sound: 3 rows\n");
    let mut bytes = folder.read("a.bfo");
    let city = bytes.windows(8).position(|window| window == b"OsloLima").unwrap();
    bytes[city] ^= 1;
    folder.write("a.bfo", &bytes);
    folder.fails(&["verify", "a.bfo"], DAMAGED, "a.bfo is damaged");
    folder.fails(&["cat", "a.bfo"], DAMAGED, "column \"city\"");
    folder.fails(&["convert", "a.bfo", "b.csv"], DAMAGED, "column \"city\"");
    let list = String::from_utf8(folder.run(&["verify", "a.bfo"]).stdout).unwrap();
    assert!(
        list.starts_with("column \"city\", rows 0..3: ") && list.lines().count() == 1,
        "{list}"
    );
    assert_eq!(
        folder.prints(&["cat", "a.bfo", "--columns", "id", "--format", "csv"]),
        "id\n1\n2\n3\n"
    );

    folder.write("a.bfo", &bytes[..city]);
    folder.fails(&["verify", "a.bfo"], DAMAGED, "cut short");
}

#[test]
#[cfg(target_os = "linux")]
fn a_conversion_that_is_killed_leaves_nothing_behind() {
    let rows: String = (0..200_000).map(|row| format!("{row}\n")).collect();
    let source = Folder::with("a.csv", format!("x\n{rows}"));
    let stream = source.run(&["convert", "a.csv", "-", "--to", "arrows"]).stdout;
    for output in ["out.bfo", "out.csv"] {
        let folder = Folder::empty();
        let mut child = folder.spawn(&["convert", "-", output]);
        // It is more than a pipe holds, so the output has been started by the time this returns.
        std::io::Write::write_all(child.stdin.as_mut().unwrap(), &stream).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(std::fs::read_dir(&folder.0).unwrap().count(), 0);
    }
}

#[test]
fn an_arrow_stream_that_ends_within_the_first_bytes_of_a_message_is_refused() {
    let folder = Folder::new("id\n1\n");
    folder.prints(&["convert", "a.bfo", "a.arrows"]);
    let stream = folder.read("a.arrows");
    // The last message, which marks the end, has eight bytes.
    folder.write("cut.arrows", &stream[..stream.len() - 6]);
    folder.fails(&["convert", "cut.arrows", "cut.bfo"], BAD_INPUT, "cut short");
}
