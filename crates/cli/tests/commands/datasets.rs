//! Folders and globs as inputs and outputs.

use std::fs;

use super::*;

const SALES: &str = "id,city,zip\n1,Oslo,0150\n2,../Lima,15001\n3,Oslo,0151\n";

/// With `SALES` as a.csv, a.bfo and the folder `sales`.
fn partitioned() -> Folder {
    let folder = Folder::new(SALES);
    folder.prints(&["convert", "a.csv", "sales", "--partition-by", "city"]);
    folder
}

fn shards_in(folder: &Folder, name: &str) -> Vec<PathBuf> {
    fs::read_dir(folder.path(name)).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_folder_and_a_glob_are_read_as_one_table() {
    let folder = partitioned();
    let cat = |input, flags: &[&str]| {
        folder.prints(&[&["cat", input, "--format", "csv", "--columns", "id"], flags].concat())
    };
    assert_eq!(cat("sales", &[]), "id\n2\n1\n3\n");
    assert_eq!(cat("sales", &["--rows", "-1.."]), "id\n3\n");
    assert_eq!(cat("sales", &["--where", "city = '../Lima'"]), "id\n2\n");
    assert_eq!(cat("sales/*=O*/*.bfo", &[]), "id\n1\n3\n");
    assert!(folder.prints(&["inspect", "sales"]).starts_with("2 files, 3 rows, 3 columns"));
    assert_eq!(folder.prints(&["verify", "sales"]), "sales is sound: 3 rows in 2 files\n");
    folder
        .table(&["sales"])
        .is("Int64 Utf8 Utf8", "id,city,zip\n2,../Lima,15001\n1,Oslo,0150\n3,Oslo,0151\n");
    folder.fails(&["cat", "sales/*.csv"], STORAGE, "no file matches sales/*.csv");
}

#[test]
fn verify_names_the_damaged_shard_and_a_filter_reads_around_it() {
    let folder = partitioned();
    let shard = &shards_in(&folder, "sales/city=Oslo")[0];
    let mut bytes = fs::read(shard).unwrap();
    bytes.truncate(bytes.len() - 1);
    fs::write(shard, bytes).unwrap();

    let output = folder.run(&["verify", "sales"]);
    assert!(String::from_utf8_lossy(&output.stdout).contains("city=Oslo/part-"));
    failed(output, DAMAGED, "damage in 1 of its 2 files");
    folder.fails(&["cat", "sales"], DAMAGED, "city=Oslo/part-");
    assert!(folder.prints(&["cat", "sales", "--where", "city <> 'Oslo'"]).contains("15001"));
}

#[test]
fn convert_selects_rows_and_columns_of_any_input() {
    let folder = partitioned();
    for input in ["a.csv", "a.bfo", "sales", "*.csv"] {
        folder
            .table(&[input, "--where", "city = 'Oslo' AND id > 1", "--columns", "zip,id"])
            .is("Utf8 Int64", "zip,id\n0151,3\n");
        folder.fails(&["convert", input, "b.bfo", "--columns", "absent"], USAGE, "absent");
    }
}

#[test]
fn a_folder_is_written_in_files_of_a_size_and_replaced_only_by_force() {
    let noise = (0..50_000u64).map(|row| format!("{}\n", row.wrapping_pow(7) % 1_000_000_007));
    let folder = Folder::with("a.csv", format!("n\n{}", String::from_iter(noise)));
    folder.prints(&["convert", "a.csv", "out", "--file-size", "50kB"]);
    assert_eq!(shards_in(&folder, "out").len(), 4);
    assert_eq!(folder.prints(&["cat", "out", "--format", "csv"]).as_bytes(), folder.read("a.csv"));

    folder.fails(&["convert", "a.csv", "out", "--file-size", "1MB"], EXISTS, "--force");
    folder.prints(&["convert", "a.csv", "out", "--file-size", "1MB", "--force"]);
    assert_eq!(shards_in(&folder, "out").len(), 1);
    folder.fails(&["convert", "a.csv", "b.csv", "--file-size", "1MB"], USAGE, "a folder of .bfo");
}

#[test]
fn a_table_of_a_store_is_exported_with_its_types() {
    let folder = Folder::with("a.csv", "day,zip\n2024-05-01,0150\n2024-05-02,7\n");
    folder.prints(&["store", "ingest", "events", "t", "a.csv"]);
    folder.prints(&["convert", "events", "t.parquet", "--table", "t", "--where", "zip = '7'"]);
    folder.table(&["t.parquet"]).is("Date32 Utf8", "day,zip\n2024-05-02,7\n");
    folder.fails(&["cat", "events"], USAGE, "holds a store");
}

#[test]
fn a_folder_of_several_formats_is_refused() {
    let folder = Folder::new(SALES);
    folder.fails(&["convert", ".", "out.parquet"], BAD_INPUT, "a.csv are of different formats");
}

#[test]
fn a_key_index_is_written_shown_and_explained() {
    let folder = Folder::new(SALES);
    folder.prints(&["convert", "a.csv", "sales", "--partition-by", "city", "--index", "zip"]);
    assert!(folder.prints(&["inspect", "sales"]).contains("\"zip\" has a key index of"));
    let told =
        folder.prints(&["cat", "sales", "--where", "city = 'Oslo' AND zip = '0151'", "--explain"]);
    let words = Vec::from_iter(told.split_whitespace()).join(" ");
    assert!(
        words.contains("by partition 1 skipped by file statistics 0 skipped by key index 0 0 1"),
        "{told}"
    );
    folder.fails(&["convert", "a.csv", "b.csv", "--index", "zip"], USAGE, "--index");
    folder.fails(&["convert", "a.csv", "b.bfo", "--index", "absent"], USAGE, "absent");
}

#[test]
fn a_store_ingests_a_folder_or_a_glob() {
    let folder = partitioned();
    for input in ["sales", "*.csv"] {
        folder.prints(&["store", "ingest", "lake", "t", input]);
    }
    let ids =
        folder.prints(&["convert", "lake", "-", "--table", "t", "--to", "csv", "--columns", "id"]);
    assert_eq!(ids, "id\n2\n1\n3\n1\n2\n3\n");
}
