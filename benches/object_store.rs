//! lineitem in an object store that is in memory, with and without a delay on each request.
//!
//! `BIFOLIO_CORPUS` names the folder that compare/corpus.py filled.
#![allow(missing_docs, clippy::unwrap_used)]

mod support;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bifolio::{FileReader, FileWriter, Location, Query, ReaderOptions, WriterOptions, column};
use object_store::memory::InMemory;
use object_store::throttle::{ThrottleConfig, ThrottledStore};

const DELAY: Duration = Duration::from_millis(30);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let Ok(corpus) = std::env::var("BIFOLIO_CORPUS") else {
        println!("Skipped: set BIFOLIO_CORPUS to the folder that compare/corpus.py filled.");
        return Ok(());
    };
    let batches = arrow_ipc::reader::FileReader::try_new(
        std::fs::File::open(format!("{corpus}/lineitem.arrow"))?,
        None,
    )?;
    let store = Arc::new(ThrottledStore::new(InMemory::new(), ThrottleConfig::default()));
    let location = Location::in_store(store.clone(), "lineitem.bfo".into());
    let mut writer =
        FileWriter::create(location.clone(), batches.schema(), WriterOptions::default())?;
    for batch in batches {
        writer.write(&batch?)?;
    }
    writer.finish()?;

    let run = |query: Query| {
        let (start, file) =
            (Instant::now(), FileReader::open(location.clone(), ReaderOptions::default()).unwrap());
        assert!(file.scan(query).unwrap().map(Result::unwrap).count() > 0);
        (start.elapsed(), file)
    };
    let mut best = [Duration::MAX; 2];
    for _ in 0..10 {
        for (best, delay) in best.iter_mut().zip([Duration::ZERO, DELAY]) {
            store.config_mut(|config| config.wait_get_per_call = delay);
            *best = run(Query::new()).0.min(*best);
        }
    }
    let delays = best[1].saturating_sub(best[0]).div_duration_f64(DELAY);
    println!(
        "scan: {:.0?} with no delay, {:.0?} with {DELAY:?} a request: {delays:.1} delays longer (at most 5)",
        best[0], best[1]
    );
    let stats = run(Query::new()).1.io_stats();
    println!(
        "scan: {} requests of {:.1} MiB on average",
        stats.requests,
        stats.bytes as f64 / stats.requests as f64 / f64::from(1 << 20)
    );
    let file = run(Query::new().filter(column("l_orderkey").eq(1_500_000))).1;
    let percent = 100.0 * file.io_stats().bytes as f64 / file.size() as f64;
    println!(
        "one order by its key: {percent:.2}% of the file, in {} requests (under 1%)",
        file.io_stats().requests
    );
    if delays > 5.0 || percent >= 1.0 { Err("a target was missed".into()) } else { Ok(()) }
}
