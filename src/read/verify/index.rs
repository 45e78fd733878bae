//! Checks that a leaf's key index has an entry for each of its values, and no other.

use std::sync::Arc;

use crate::Result;
use crate::error::ensure;
use crate::filter::Selection;
use crate::index::{Entries, hash_values};
use crate::read::decode::{ValueForm, decode_leaf};
use crate::read::fetch::{BucketRef, Fetcher, KeyFilterRef, MemoryLimit, Scheduler};
use crate::read::open::OpenLeaf;
use crate::read::plan::BatchSize;

/// The buckets that are read at a time.
const GROUP: usize = 256;

pub async fn check_segment(
    scheduler: &Scheduler,
    leaf: &Arc<OpenLeaf>,
    number: usize,
) -> Result<()> {
    let segment = &leaf.meta.index[number];
    ensure!(leaf.shape.is_flat(), "an index of a leaf in a list");
    let expected = entries_of(scheduler, leaf, number).await?.sorted(segment.hash_bits);
    let mut rest = expected.as_slice();
    let buckets =
        (0..segment.bucket_count()).map(|at| BucketRef { leaf, segment: number, number: at });
    let rows = segment.covered();
    for group in Vec::from_iter(buckets).chunks(GROUP) {
        for bucket in scheduler.load(group).await? {
            let is_right = rest.split_off(..bucket.0.len()) == Some(&bucket.0);
            ensure!(is_right, "its index of rows {rows:?} disagrees with its values");
        }
    }
    ensure!(rest.is_empty(), "its index of rows {rows:?} lacks some of its values");
    let stored = segment.filter.map(|block| KeyFilterRef { leaf, segment: number, block });
    for filter in scheduler.load(stored.as_slice()).await? {
        let has_all = expected.iter().all(|entry| filter.may_have(entry.hash()));
        ensure!(has_all, "the filter of its index of rows {rows:?} lacks some of its values");
    }
    Ok(())
}

async fn entries_of(scheduler: &Scheduler, leaf: &Arc<OpenLeaf>, number: usize) -> Result<Entries> {
    let segment = &leaf.meta.index[number];
    let rows = Selection::from(segment.covered()).into();
    let leaves: Arc<[_]> = [leaf.clone()].into();
    let size = BatchSize::for_search(&scheduler.workload(&leaves, &rows), false);
    let mut fetcher = Fetcher::new(scheduler, leaves, rows, size);
    let mut entries = Entries::default();
    while let Some(first) = fetcher.planner.remaining.first() {
        let limit = MemoryLimit::new(scheduler.file.options.max_value_bytes);
        let values = decode_leaf(&fetcher.next().await?, 0, ValueForm::Plain, &limit)?;
        let start = (first - segment.first_row) as u32;
        hash_values(&values, |row, hash| entries.push(hash, start + row as u32));
    }
    Ok(entries)
}
