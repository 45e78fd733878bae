//! A predicate that is pushed down keeps the rows that DataFusion's own evaluation does.

use std::sync::Arc;

use bifolio::ReaderOptions;
use bifolio_datafusion::BifolioTable;

use crate::support::*;

const ROWS: &str = "
    SELECT id, i, s, f, arrow_cast(f, 'Float32') AS g, i > 0 AS b, named_struct('x', i) AS r,
        arrow_cast(s, 'Dictionary(Int8, Utf8)') AS coded, arrow_cast(s, 'Binary') AS bytes,
        arrow_cast(abs(i), 'UInt64') AS u, CAST(i * 1.25 AS DECIMAL(9, 2)) AS money,
        CAST(CAST(i AS INT) AS DATE) AS d, arrow_cast(i * 50000, 'Timestamp(s)') AS at,
        arrow_cast(i * 50000, 'Timestamp(s, \"UTC\")') AS utc,
        arrow_cast(i * 50000, 'Timestamp(s, \"+09:00\")') AS tokyo, i AS \"r.x\"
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
        (Not, "f <> 0.0|f = CAST('NaN' AS DOUBLE)|f < CAST('NaN' AS DOUBLE)|s ILIKE 'ab%'|i = id"),
        (Not, "CAST(tokyo AS DATE) = '1970-01-02'|i + 1 = 2 OR i = 0"),
    ];
    let unchecked = "r['x'] = 1|r IS NULL|i NOT IN (1, 2, 7, NULL)|NOT (f > 0.0 OR i = 0)|f IN (0.0, 0.1, 5.0, 6.0)|\
        f NOT IN (0.0, 0.1, 5.0, 6.0)|s LIKE 'ab\\%'|i < 1.5|u > -1|b IS NOT TRUE|coded LIKE 'a%'|money > 1.2";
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
