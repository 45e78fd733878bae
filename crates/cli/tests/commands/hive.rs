//! Columns in the names of folders.

use std::fs;

use crate::*;

const PLAIN: &str = "v\n1\n";

/// With each of the `files`, which are a path and the CSV that is converted to it.
fn tree(files: &[(&str, &str)]) -> Folder {
    let folder = Folder::empty();
    for (path, csv) in files {
        fs::create_dir_all(folder.path(path).parent().unwrap()).unwrap();
        succeeded(folder.feed(&["convert", "-", path], csv));
    }
    folder
}

#[track_caller]
fn joined(files: &[(&str, &str)], flags: &[&str]) -> Table {
    let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
    tree(files).table(&[&paths, flags].concat())
}

#[test]
fn each_folder_gives_a_column_in_any_format() {
    let files = [
        ("t/year=2023/day=2023-05-06/0.parquet", PLAIN),
        ("t/year=2024/other/day=2024-05-06/0.csv", PLAIN),
        ("t/year=-1/a=b.bfo", PLAIN),
    ];
    joined(&files, &[])
        .is("Int64 Int64 Date32", "v,year,day\n1,2023,2023-05-06\n1,2024,2024-05-06\n1,-1,\n");
    joined(&files, &["--no-hive"]).is("Int64", "v\n1\n1\n1\n");
    tree(&[("a=1/0.csv", PLAIN), ("0.csv", PLAIN)]).table(&["a=1/../0.csv"]).is("Int64", PLAIN);
}

#[test]
fn values_are_unescaped_and_keep_their_spelling() {
    for (first, second, data_type, values) in [
        ("San%20Jos%C3%A9%2Fa+b=c", "100%", "Utf8", "San José/a+b=c\n1,100%"),
        ("7", "__HIVE_DEFAULT_PARTITION__", "Int64", "7\n1,"),
        ("09", "10", "Utf8", "09\n1,10"),
        ("3.1", "3.10", "Utf8", "3.1\n1,3.10"),
        ("NULL", "", "Utf8", "NULL\n1,\"\""),
        ("true", "false", "Boolean", "true\n1,false"),
    ] {
        let paths = [first, second].map(|value| format!("a%20b={value}/0.parquet"));
        joined(&[(&paths[0], PLAIN), (&paths[1], PLAIN)], &[])
            .is(&format!("Int64 {data_type}"), &format!("v,a b\n1,{values}\n"));
    }
}

#[test]
fn a_flag_can_name_the_type() {
    let files = [("month=09/year=2024/0.csv", PLAIN)];
    joined(&files, &["--type", "month=integer", "--type", "year=text"])
        .is("Int64 Int64 Utf8", "v,month,year\n1,9,2024\n");
    let arguments = ["convert", files[0].0, "b.bfo", "--type", "month=date"];
    tree(&files).fails(&arguments, BAD_INPUT, "\"09\" doesn't fit column \"month\"");
}

#[test]
fn a_files_own_column_comes_before_its_folders() {
    for format in ["csv", "parquet"] {
        let paths = ["01", "02"].map(|month| format!("month={month}/0.{format}"));
        joined(&[(&paths[0], "month,v\n1,5\n"), (&paths[1], "v\n6\n")], &[])
            .is("Int64 Int64", "month,v\n1,5\n2,6\n")
            .notes("column \"month\" is read from the files");
    }
}

#[test]
fn a_store_takes_them_in_its_tables_types() {
    let folder = tree(&[("0.csv", "v,zip\n1,0150\n"), ("zip=5970/0.parquet", PLAIN)]);
    for file in ["0.csv", "zip=5970/0.parquet"] {
        folder.prints(&["store", "ingest", "s", "t", file]);
    }
    let rows = folder.prints(&["store", "cat", "s", "t", "--format", "jsonl"]);
    assert_eq!(rows, "{\"v\":1,\"zip\":\"0150\"}\n{\"v\":1,\"zip\":\"5970\"}\n");
}
