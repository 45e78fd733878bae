//! Any text is refused as a filter, or picks the same rows however they are stored.

use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use bifolio::*;

use crate::generate;
use crate::support::{counting, rng, write};

const ROWS: usize = 40;

/// The same rows in one chunk a column, and in many with key indexes. Column `a` numbers them.
static FILES: LazyLock<[FileReader; 2]> = LazyLock::new(|| {
    use DataType::*;
    let zoned = Timestamp(TimeUnit::Millisecond, Some("Europe/Oslo".into()));
    let others = [
        zoned,
        Dictionary(Int8.into(), Utf8.into()),
        Struct(vec![Field::new("f", Int32, true)].into()),
        DataType::new_list(Int8, true),
        Field::new_map(
            "",
            "entries",
            Field::new("key", Int8, false),
            Field::new("value", Utf8, true),
            false,
            true,
        )
        .data_type()
        .clone(),
    ];
    let types = generate::flat_types().into_iter().chain(others).enumerate();
    let fields = types.map(|(at, data_type)| Field::new(format!("c{at}"), data_type, true));
    let schema = Arc::new(Schema::new(
        [Field::new("a", Int64, true)].into_iter().chain(fields).collect::<Vec<_>>(),
    ));
    let mut columns = generate::batch(&mut rng(3), &schema, ROWS).columns().to_vec();
    columns[0] = counting(ROWS);
    let source = [arrow_array::RecordBatch::try_new(schema, columns).unwrap()];
    let keys = Vec::from_iter(0..generate::flat_types().len() + 3);
    [(1 << 20, Vec::new()), (8, keys)].map(|(chunk_bytes, keys)| {
        let options = WriterOptions::default()
            .chunk_bytes(chunk_bytes)
            .page_bytes(4 * chunk_bytes)
            .index(keys);
        FileReader::from_bytes(write(&source, options), ReaderOptions::default().threads(1))
            .unwrap()
    })
});

fn matches(file: &FileReader, filter: Filter) -> Option<Vec<i64>> {
    let batches = match file.read(Query::new().columns(["a"]).filter(filter)) {
        Err(error) if error.kind() == ErrorKind::Corrupt => panic!("{error}"),
        result => result.ok()?,
    };
    let numbers = batches.iter().map(|batch| batch.column(0).as_primitive::<Int64Type>());
    Some(numbers.flat_map(|numbers| numbers.values()).copied().collect())
}

pub fn check(input: &[u8]) {
    let Ok(filter) = String::from_utf8_lossy(input).parse::<Filter>() else { return };
    let [whole, chunked] = &*FILES;
    let kept = matches(whole, filter.clone());
    assert_eq!(kept, matches(chunked, filter.clone()));
    if let (Some(kept), Some(others)) = (kept, matches(chunked, !filter)) {
        assert!(kept.iter().all(|row| !others.contains(row)), "it is both true and false");
    }
}

pub fn seeds() -> Vec<Vec<u8>> {
    let tests = [
        "C >= -3 AND NOT (a = 7 OR 2.5e0 < C)",
        "C BETWEEN 0.001 AND 1e30",
        "C NOT IN (1, NULL, 18446744073709551615)",
        "C IS NOT NULL OR C.f IS NULL",
        "C LIKE 'ka%' OR starts_with(\"C\", X'00ff') OR C <> 'lo'",
        "C < TIMESTAMP '2024-10-27 02:30:00.5+01:00' AND C > '1970-01-01'",
        "C <= TIME '12:00:01' OR C = DATE '2024-02-29'",
        "C > INTERVAL '1.5' HOUR",
        "C AND TRUE",
        "C IN (0, 1, -1, 127) OR a = 3",
        "C LIKE '_a%!%' ESCAPE '!' OR C ILIKE '%K_' OR regexp_matches(C, '^[a-k]+.$')",
        "contains(C, 'a') AND NOT ends_with(C, X'61')",
        "length(C) > 2 OR len(C) IS NULL",
        "array_contains(C, 0) OR NOT list_contains(C, 1)",
        "C[0] IS NULL OR length(C[1]) < 3",
        "C < a OR C = C",
    ];
    let names =
        FILES[0].schema().unwrap().fields().iter().map(|f| f.name().clone()).collect::<Vec<_>>();
    names.iter().flat_map(|name| tests.map(|test| test.replace('C', name).into_bytes())).collect()
}
