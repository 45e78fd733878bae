//! `bifolio sql`, and materialized tables.

use crate::partitions::{with_clicks, words};
use crate::*;

fn sql(folder: &Folder, flags: &str, query: &str) -> String {
    folder.prints(&[&words(&format!("sql --format csv {flags}"))[..], &[query]].concat())
}

#[test]
fn sql_reads_files_and_writes_tables() {
    let folder = Folder::new(CSV);
    assert_eq!(
        sql(&folder, "--table Prices=a.bfo", "SELECT sum(price) AS s FROM \"Prices\""),
        "s\n1.25\n"
    );
    folder.prints(&words("store ingest s t a.bfo"));
    let two = "INSERT INTO t SELECT * FROM 'a.bfo' WHERE id > 1; SELECT count(*) AS n FROM t";
    assert_eq!(sql(&folder, "--store s", two), "n\n5\n");
    folder.fails(&["sql", "--store", "s", "DROP TABLE IF EXISTS t"], USAGE, "can't create or drop");
    for edit in ["DELETE FROM t WHERE id < 0", "UPDATE t SET id = 0 WHERE id < 0"] {
        assert_eq!(folder.prints(&["sql", "--store", "s", edit, "--format", "csv"]), "count\n0\n");
    }
    folder.fails(&["sql", "--store", "s", "TRUNCATE TABLE t"], USAGE, "error: This feature is not");
    folder.fails(&["sql", "SELECT cost FROM 'a.bfo'"], USAGE, "cost");
    folder.fails(&["sql", "SELECT * FROM 'b.bfo'"], STORAGE, "b.bfo");
    folder.fails(&["sql", "SELECT 1 / (id - 1) FROM 'a.bfo'"], 1, "zero");
}

#[test]
fn an_edit_is_refused_if_a_part_of_it_would_be_ignored() {
    let folder = Folder::new(CSV);
    folder.prints(&words("store ingest s t a.bfo"));
    for (edit, cause) in [
        ("DELETE FROM t PARTITION (p)", "table alone"),
        ("DELETE FROM t (id = 1)", "table alone"),
        ("DELETE FROM t AS u TABLESAMPLE (0 PERCENT)", "table alone"),
        ("DELETE FROM t; EXPLAIN ANALYZE DELETE FROM t WITH (id = 1)", "table alone"),
        ("PREPARE p AS UPDATE t AS u (city, id) SET id = 0", "table alone"),
        ("UPDATE t SET city.id = 0", "whole column"),
        ("UPDATE t SET id = 0, \"id\" = 1", "set twice"),
    ] {
        folder.fails(&["sql", "--store", "s", edit], USAGE, cause);
    }
    let edits = "DELETE FROM public.t u WHERE id = 1; UPDATE \"t\" AS u SET id = u.id * 10";
    sql(&folder, "--store s", edits);
    assert_eq!(sql(&folder, "--store s", "SELECT id FROM t ORDER BY id"), "id\n20\n30\n");
}

#[test]
fn a_table_is_defined_refreshed_and_flipped() {
    let folder = with_clicks("--partition-by day");
    let define = |total: &str, flags: &[&str]| {
        let query = format!("SELECT day, {total} AS total FROM t GROUP BY day");
        folder.prints(&[&["store", "define", "s", "daily", &query], flags].concat())
    };
    let totals = || sql(&folder, "--store s", "SELECT total FROM daily ORDER BY day");
    let refresh = words("store refresh s --now 2025-03-02T12:00:00");
    define(
        "sum(n)",
        &words(
            "--partition-by day --schedule @daily --first day=2025-03-01 --last-sql day=current_date",
        ),
    );
    assert_eq!(
        folder.prints(&refresh),
        "daily (daily): rebuilt 2 partitions, and found 0 up to date\n"
    );
    assert_eq!(folder.prints(&refresh), "");
    folder.prints(&words("store backfill s daily --partition day=2025-03-06"));
    assert_eq!(totals(), "total\n1\n6\n3\n");
    folder.fails(&words("store config s daily --schedule @hourly"), USAGE, "overlap");
    folder.fails(&words("store config s daily --remove hourly"), USAGE, "no config");

    define("sum(1 / (n - 1))", &[]);
    folder.fails(&refresh, 1, "daily@shadow (daily) failed");
    let status = folder.prints(&words("store status s"));
    let told = [
        "██···█",
        "revision 2",
        "[\"2025-03-01\"..(current_date)]",
        "succeeded at 2025-03-02T12",
        "zero",
    ];
    assert!(told.iter().all(|text| status.contains(text)), "{status}");
    folder.prints(&words("store drop-shadow s daily"));

    define("count(*)", &[]);
    folder.fails(&words("store flip s daily"), USAGE, "lacks");
    folder.prints(&words("store flip s daily --catch-up"));
    assert_eq!(totals(), "total\n1\n2\n1\n");
}
