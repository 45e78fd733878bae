//! A predicate that is pushed down keeps the rows that DataFusion's own evaluation does.

use std::sync::Arc;

use bifolio::{FileReader, ReaderOptions};
use bifolio_datafusion::BifolioTable;

use crate::support::*;

const ROWS: &str = "
    SELECT id, i, s, f, arrow_cast(f, 'Float32') AS g, i > 0 AS b, named_struct('x', i) AS r,
        arrow_cast(s, 'Dictionary(Int8, Utf8)') AS coded, arrow_cast(s, 'Binary') AS bytes,
        arrow_cast(abs(i), 'UInt64') AS u, CAST(i * 1.25 AS DECIMAL(9, 2)) AS money,
        CAST(CAST(i AS INT) AS DATE) AS d, arrow_cast(i * 50000, 'Timestamp(s)') AS at,
        arrow_cast(i * 50000, 'Timestamp(s, \"UTC\")') AS utc,
        arrow_cast(i * 50000, 'Timestamp(s, \"+09:00\")') AS tokyo, i AS \"r.x\",
        CASE WHEN id <> 3 THEN array_slice([i, NULL, 2], 1, id % 4) END AS items, [[i, 1]] AS nested,
        [f] AS floats, CASE WHEN id < 4 THEN MAP {'k': s} WHEN id < 6 THEN MAP {'o': s} END AS m
    FROM (VALUES (0, -2, 'ab%', -0.0), (1, -1, '', 0.0), (2, 0, 'abc', CAST('NaN' AS DOUBLE)),
        (3, 1, 'a_c', -CAST('NaN' AS DOUBLE)), (4, 2, 'é', 0.1), (5, NULL, NULL, NULL),
        (6, 3, 'ABC', CAST('inf' AS DOUBLE))) AS t(id, i, s, f)";

#[derive(Debug, PartialEq)]
enum Pushed {
    Wholly,
    Partly,
    Not,
}

#[tokio::test]
async fn pushed_predicates_keep_the_same_rows() {
    use Pushed::*;
    let folder = tempfile::tempdir().unwrap();
    let session = session();
    let path = folder.path().join("t.bfo");
    write(&path, ROWS).await;
    let file = BifolioTable::from_files(path, ReaderOptions::default()).await.unwrap();
    session.register_table("file", Arc::new(file)).unwrap();
    batches(&session, &format!("CREATE TABLE memory AS {ROWS}")).await;
    let cases = [
        (
            Wholly,
            "i < 1|1 >= i|i <> 0|i BETWEEN -1 AND 1|i IN (1, 2, 7, 9)|i NOT IN (1, 2, 7, 9)|i IS NULL",
        ),
        (Wholly, "b|NOT b|u > 1|money >= CAST(1.25 AS DECIMAL(9, 2))|d < '1970-01-02'|\"r.x\" = 1"),
        (
            Wholly,
            "s = ''|s > 'ab'|s LIKE 'ab%'|s NOT LIKE 'a%'|coded = 'abc'|bytes < X'62'|f IS NOT NULL",
        ),
        (
            Wholly,
            "at > '1970-01-01 12:00:00'|utc <= '1970-01-01T00:00:00Z'|tokyo < '1970-01-01 09:00:00'",
        ),
        (Wholly, "i > 1 OR s IS NULL|NOT (i > 1 AND s = 'é')|date_trunc('day', at) = '1970-01-01'"),
        (Wholly, "date_trunc('month', d) IS NULL|date_trunc('hour', utc) IS NOT NULL"),
        (Partly, "f < 0.0|f <= 0.0|f > 0.0|f >= 0.1|f = 0.0|f = -0.0|g > CAST(0.1 AS FLOAT)"),
        (
            Wholly,
            "s LIKE 'a_c'|s LIKE 'ab%c'|s LIKE '%c'|s NOT LIKE 'a_c'|s LIKE '%b%'|NOT ends_with(s, 'c')",
        ),
        (Partly, "(i = 1 AND id % 2 = 1) OR i = 2"),
        (
            Wholly,
            "CAST(at AS DATE) IS NULL|CAST(at AS DATE) = '1969-12-31'|CAST(at AS DATE) <= '1970-01-01'|CAST(utc AS DATE) > '1970-01-01'",
        ),
        (Not, "f <> 0.0|f = CAST('NaN' AS DOUBLE)|f < CAST('NaN' AS DOUBLE)"),
        (
            Partly,
            "s ILIKE 'ab%'|s NOT ILIKE '_B_'|s ILIKE 'É'|s ~ '^a.+c'|s !~* 'B.$'|regexp_like(s, '^\\w$')",
        ),
        (
            Partly,
            "length(s) = 1|length(s) NOT IN (0, 2, 5, 9)|length(s) IS NULL|array_length(items) = 0",
        ),
        (
            Partly,
            "cardinality(items) > 1|cardinality(m) = 1|array_has(items, 0)|NOT array_has(items, -1)",
        ),
        (
            Partly,
            "m['k'] = 'abc'|m['k'] <> 'abc'|m['k'] IS NULL|m['k'] LIKE 'a%'|length(m['k']) = 3",
        ),
        (Partly, "i = id|i < id|NOT (i >= id OR s ILIKE 'abc')"),
        (
            Not,
            "cardinality(nested) = 2|array_has(floats, 0.0)|f <= CAST(g AS DOUBLE)|s ILIKE 'AB\\%'",
        ),
        (Not, "CAST(tokyo AS DATE) = '1970-01-02'|i + 1 = 2 OR i = 0"),
    ];
    let unchecked = "r['x'] = 1|r IS NULL|i NOT IN (1, 2, 7, NULL)|NOT (f > 0.0 OR i = 0)|f IN (0.0, 0.1, 5.0, 6.0)|\
        f NOT IN (0.0, 0.1, 5.0, 6.0)|s LIKE 'ab\\%'|i < 1.5|u > -1|b IS NOT TRUE|coded LIKE 'a%'|money > 1.2|\
        coded ~* '^a.c'|coded ILIKE 'a%'|coded < s|array_has(items, NULL)|array_length(nested, 2) = 2|r['x'] < id";
    let cases =
        cases.iter().flat_map(|(pushed, all)| all.split('|').map(move |it| (Some(pushed), it)));
    for (pushed, predicate) in cases.chain(unchecked.split('|').map(|it| (None, it))) {
        let sql = |table: &str| format!("SELECT id FROM {table} WHERE {predicate}");
        assert_eq!(
            show(&session, &sql("file")).await,
            show(&session, &sql("memory")).await,
            "{predicate}"
        );
        let plan = show(&session, &format!("EXPLAIN {}", sql("file"))).await;
        let found = match (plan.contains(", filter="), plan.contains("FilterExec")) {
            (true, false) => Wholly,
            (true, true) => Partly,
            (false, _) => Not,
        };
        assert!(
            pushed.is_none_or(|pushed| *pushed == found),
            "{predicate} is pushed {found:?}: {plan}"
        );
    }
}

#[tokio::test]
async fn other_columns_are_read_only_where_a_predicate_may_hold() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.bfo");
    let rows = "SELECT value AS id, 9 AS nine, concat('Row ', value) AS s, [value / 10] AS items,
        MAP {'k': value / 10} AS m, random() AS noise FROM range(20000)";
    write(&path, rows).await;
    // A scan that reaches the middle of the last column fails, so an answer shows that it was skipped.
    let mut bytes = std::fs::read(&path).unwrap();
    let layout =
        FileReader::from_bytes(bytes.clone(), ReaderOptions::default()).unwrap().layout().unwrap();
    let middle = bytes.len() - layout.last().unwrap().bytes as usize / 2;
    bytes[middle] ^= 1;
    std::fs::write(&path, bytes).unwrap();
    let session = session();
    let file = BifolioTable::from_files(path, ReaderOptions::default()).await.unwrap();
    session.register_table("file", Arc::new(file)).unwrap();

    let sql = |predicate| format!("SELECT count(DISTINCT noise) FROM file WHERE {predicate}");
    assert_refused(&session, &sql("id / 10 + 1 = nine / 9"), &["noise", "checksum"]).await;
    for predicate in [
        "s ILIKE 'row _'",
        "s ~ '^R.w [0-9]$'",
        "length(s) = 5",
        "array_has(items, 0)",
        "m['k'] = 0",
        "id <= nine",
    ] {
        assert_eq!(show(&session, &sql(predicate)).await, "10", "{predicate}");
    }
}
