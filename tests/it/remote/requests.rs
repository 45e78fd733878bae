//! How many requests a query takes, and how large.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, DictionaryArray, RecordBatch};
use arrow_schema::Schema;
use bifolio::*;
use rand::RngExt;

use super::store::TestStore;
use crate::generate::{self, pick};
use crate::logical::rows;
use crate::support::*;

fn table(columns: usize, column: impl Fn(u64) -> ArrayRef) -> RecordBatch {
    RecordBatch::try_from_iter((0..columns).map(|at| (format!("c{at}"), column(at as u64))))
        .unwrap()
}

fn open_in(store: &TestStore) -> FileReader {
    FileReader::open(store.location(RemoteOptions::default()), ReaderOptions::default()).unwrap()
}

#[test]
fn opening_takes_one_request_if_the_metadata_fits_the_tail_and_else_two() {
    for (columns, requests) in [(20, 1), (10_000, 2)] {
        let store = TestStore::holding(write(
            &[table(columns, |seed| noise(seed, 20_000 / columns))],
            WriterOptions::default(),
        ));
        let file = open_in(&store);
        assert_eq!(file.schema().unwrap().fields().len(), columns);
        assert_eq!(
            (store.log().reads.len(), file.io_stats().requests),
            (requests, requests as u64)
        );
        assert_eq!(file.io_stats().bytes, store.log().reads.iter().sum::<u64>());
    }
}

#[test]
fn a_store_without_suffix_ranges_works_too() {
    let source = table(2, |seed| noise(seed, 50_000));
    let store = TestStore::holding(write(std::slice::from_ref(&source), WriterOptions::default()));
    store.log().refuses_suffixes = true;
    assert_eq!(read(&open_in(&store), Query::new()), source);
}

#[test]
fn a_cold_take_needs_at_most_four_round_trips_and_a_warm_one_needs_one() {
    const ROWS: usize = 6000;
    for columns in [3, 150] {
        let source = table(columns, |seed| match seed % 3 {
            0 => noise(seed, ROWS),
            1 => prose(seed % 2, ROWS, 1),
            _ => array(DictionaryArray::<Int32Type>::new(
                (0..ROWS as i32).map(|row| row % 50).collect(),
                prose(seed, 50, 9),
            )),
        });
        let store =
            TestStore::holding(write(std::slice::from_ref(&source), WriterOptions::default()));
        // A tail too short for any column's metadata, and no merging to get anything by luck.
        let options = RemoteOptions::default()
            .tail_bytes(64 + 32 * columns)
            .merge_gap(0)
            .reads_in_flight(10_000);
        let file = FileReader::open(store.location(options), ReaderOptions::default()).unwrap();
        store.log().delay = Duration::from_millis(150);
        for (indices, expected) in [([5000, 17, 2500], 2..=4), ([4, 3333, 5999], 1..=1)] {
            store.log().round_trips = 0;
            let got = file.read(Query::new().take(indices)).unwrap();
            assert_eq!(rows(&got), rows(&indices.map(|row| source.slice(row as usize, 1))));
            assert!(
                expected.contains(&store.log().round_trips),
                "{columns} columns: {}",
                store.log().round_trips
            );
        }
    }
}

#[test]
fn a_full_scan_averages_over_4_mib_a_request() {
    // Each file is larger than what the writer holds back and than what the reader reads ahead.
    for (columns, budget, file_bytes) in
        [(16, DEFAULT_MEMORY_BUDGET, 320 << 20), (1000, 1 << 30, 800 << 20)]
    {
        let values = noise(0, (16 << 20) / 8 / columns);
        let batches = vec![table(columns, |_| values.clone()); file_bytes / (16 << 20)];
        let plain = (0..columns).fold(WriterOptions::default(), |options, at| {
            options.column(at, ColumnOptions::default().encoding(Encoding::Plain))
        });
        let store = TestStore::holding(write(&batches, plain.memory_budget(budget)));
        let file = FileReader::open(
            store.location(RemoteOptions::default()),
            ReaderOptions::default().memory_budget(budget),
        )
        .unwrap();
        let rows: usize =
            file.scan(Query::new()).unwrap().map(|batch| batch.unwrap().num_rows()).sum();
        let IoStats { requests, bytes, .. } = file.io_stats();
        assert_eq!(rows as u64, file.num_rows());
        assert!(
            bytes / requests >= 4 << 20 && bytes < file.size() / 100 * 102,
            "{requests} requests for {bytes} bytes"
        );
    }
}

#[test]
fn a_small_budget_wins_over_the_size_of_requests() {
    let source = table(8, |seed| noise(seed, 400_000));
    let store = TestStore::holding(write(std::slice::from_ref(&source), WriterOptions::default()));
    let file = FileReader::open(
        store.location(RemoteOptions::default()),
        ReaderOptions::default().memory_budget(4 << 20),
    )
    .unwrap();
    let (mut batches, mut seen) = (file.scan(Query::new()).unwrap(), 0);
    for batch in batches.by_ref().map(Result::unwrap) {
        assert_eq!(batch, source.slice(seen, batch.num_rows()));
        seen += batch.num_rows();
        assert!(file.io_stats().bytes < 65 * seen as u64 + (4 << 20), "it read too far ahead");
    }
    assert!(seen == 400_000 && file.io_stats().bytes < file.size() / 100 * 105);
}

#[test]
fn a_filter_on_a_sorted_column_and_a_limit_read_little() {
    const ROWS: usize = 1_000_000;
    let source = table(6, |seed| if seed == 0 { counting(ROWS) } else { noise(seed, ROWS) });
    let store = TestStore::holding(write(std::slice::from_ref(&source), WriterOptions::default()));
    for (query, expected, share) in [
        (Query::new().filter(column("c0").eq(654_321)), source.slice(654_321, 1), 100),
        (Query::new().limit(10), source.slice(0, 10), 100),
        (Query::new().filter(column("c1").ne(0)).limit(10), source.slice(0, 10), 20),
    ] {
        let file = open_in(&store);
        assert_eq!(read(&file, query), expected);
        assert!(
            file.io_stats().bytes < file.size() / share,
            "{:?} of {}",
            file.io_stats(),
            file.size()
        );
    }
}

#[test]
fn any_query_gives_what_it_gives_locally() {
    for seed in seeds(60) {
        let rng = &mut rng(seed);
        let schema = Arc::new(Schema::new(
            (0..3).map(|at| generate::field(rng, &format!("c{at}"), 2)).collect::<Vec<_>>(),
        ));
        let bytes = write(
            &[300, 200].map(|rows| generate::batch(rng, &schema, rows)),
            generate::writer_options(rng),
        );
        let options = RemoteOptions::default()
            .tail_bytes(0)
            .merge_gap(pick(rng, &[0, 300]))
            .request_bytes(pick(rng, &[1, 5000]));
        let location =
            TestStore::holding(bytes.clone()).location(options.reads_in_flight(pick(rng, &[1, 8])));
        let remote = FileReader::open(
            location,
            ReaderOptions::default().memory_budget(pick(rng, &[0, 20_000, 1 << 28])),
        )
        .unwrap();
        let (local, query) = (open(bytes), Query::new().batch_size(pick(rng, &[7, 1000])));
        let scattered: Vec<u64> = (0..30).map(|_| rng.random_range(0..500)).collect();
        for query in [
            query.clone(),
            query.clone().rows(123..456),
            query.clone().take((0..500).step_by(9)),
            query.take(scattered),
        ] {
            let got =
                remote.read(query.clone()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            assert!(rows(&got) == rows(&local.read(query).unwrap()), "seed {seed}");
        }
    }
}

#[test]
fn a_take_that_jumps_between_dictionaries_still_needs_few_round_trips() {
    let version = |seed| {
        let keys = (0..3000).map(|row| row * 7 % 2000).collect();
        batch([
            ("n", noise(seed, 3000)),
            ("d", array(DictionaryArray::<Int32Type>::new(keys, noise(seed, 2000)))),
        ])
    };
    let sources = [0, 1, 2, 3].map(version);
    let store = TestStore::holding(write(&sources, WriterOptions::default()));
    let file = FileReader::open(
        store.location(RemoteOptions::default().tail_bytes(200)),
        ReaderOptions::default(),
    )
    .unwrap();
    store.log().delay = Duration::from_millis(100);
    store.log().round_trips = 0;
    let indices: Vec<usize> = (0..40).map(|at| at * 3301 % 12_000).collect();
    let got = file.read(Query::new().take(indices.iter().map(|&row| row as u64))).unwrap();
    assert_eq!(
        rows(&got),
        rows(
            &indices.iter().map(|row| sources[row / 3000].slice(row % 3000, 1)).collect::<Vec<_>>()
        )
    );
    let round_trips = store.log().round_trips;
    assert!(round_trips <= 4, "{round_trips}");
}

#[test]
fn a_column_that_leans_on_others_fetches_the_same_rows_of_those() {
    let source = crate::golden::related(0..6000);
    let options = WriterOptions::default().chunk_bytes(500).page_bytes(3000);
    let bytes = write(std::slice::from_ref(&source), options);
    let mut dependents = open(bytes.clone()).layout().unwrap();
    dependents.retain(|leaf| !leaf.leans_on.is_empty());
    assert!(!dependents.is_empty());
    let store = TestStore::holding(bytes);
    for leaf in dependents {
        let location = store.location(RemoteOptions::default().tail_bytes(1000).merge_gap(0));
        let file = FileReader::open(location, ReaderOptions::default()).unwrap();
        let known = source.project(&[leaf.column]).unwrap();
        let query = Query::new().columns([leaf.column]).batch_size(700);
        let cases = [
            (query.clone().take([5000, 17]), vec![known.slice(5000, 1), known.slice(17, 1)]),
            (query.clone().filter(column("row").ge(4000)), vec![known.slice(4000, 2000)]),
            (query, vec![known]),
        ];
        for (query, expected) in cases {
            assert!(rows(&file.read(query).unwrap()) == rows(&expected), "{}", leaf.path);
        }
    }
}
