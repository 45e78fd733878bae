//! Finds the candidates for a filter in the key indexes of its leaves.

use std::ops::Range;

use super::bound::BoundFilter;
use crate::Result;
use crate::filter::{BoundTest, Check, Selection};
use crate::index::full_hash;
use crate::read::fetch::{BucketRef, Scheduler};
use crate::read::open::OpenLeaf;

/// Past these, testing every value is as quick, and takes less memory.
const MAX_BUCKETS: usize = 1024;
const MAX_CANDIDATES: usize = 1 << 18;

/// The hashes that one test looks for in one bucket.
struct Probe {
    test: usize,
    hashes: Vec<u32>,
}

/// Those of `rows` that the indexes don't rule out, or `None` if they are of no use.
pub async fn candidates(
    filter: &BoundFilter,
    rows: Range<u64>,
    scheduler: &Scheduler,
) -> Result<Option<Selection>> {
    if filter.leaves.iter().all(|leaf| leaf.meta.index.is_empty()) {
        return Ok(None);
    }
    let all = Selection::from(rows.clone());
    let mut possible = vec![all.clone(); filter.tests.len()];
    let mut buckets = Vec::new();
    let mut probes = Vec::new();
    for &test in &filter.row_tests {
        let leaf = &*filter.leaves[filter.tests[test].target];
        let Some(hashes) = sought_hashes(&filter.tests[test], leaf) else { continue };
        possible[test] =
            all.without(&leaf.meta.index.iter().map(|segment| segment.covered()).collect());
        for (bucket, hashes) in buckets_for(leaf, &hashes, &all) {
            buckets.push(bucket);
            probes.push(Probe { test, hashes });
        }
    }
    // An OR with a test that has no index leaves every row.
    if buckets.len() > MAX_BUCKETS || filter.condition.possible_rows(&possible, &all) == all {
        return Ok(None);
    }
    let mut found = vec![Vec::new(); filter.tests.len()];
    let mut count = 0;
    for ((place, bucket), Probe { test, hashes }) in
        buckets.iter().zip(scheduler.load(&buckets).await?).zip(probes)
    {
        let first_row = place.leaf.meta.index[place.segment].first_row;
        let known = found[test].len();
        found[test].extend(
            hashes
                .iter()
                .flat_map(|&hash| bucket.rows_of(hash))
                .map(|row| first_row + u64::from(row)),
        );
        count += found[test].len() - known;
        if count > MAX_CANDIDATES {
            return Ok(None);
        }
    }
    for (possible, rows) in possible.iter_mut().zip(found).filter(|(_, rows)| !rows.is_empty()) {
        *possible = possible.union(&Selection::of_rows(&rows));
    }
    Ok(Some(filter.condition.possible_rows(&possible, &all)))
}

/// The full hashes, in order, of all the values that pass a test, if its leaf's index can find those.
fn sought_hashes(BoundTest { test, .. }: &BoundTest<usize>, leaf: &OpenLeaf) -> Option<Vec<u32>> {
    let Check::Values(set) = &test.check else { return None };
    if leaf.meta.index.is_empty() || test.if_null || set.starts_inside() {
        return None;
    }
    let points = set.points(leaf.shape.value_type)?;
    let mut hashes = Vec::from_iter((0..points.len()).map(|at| full_hash(points.raw(at..at + 1))));
    hashes.sort_unstable();
    Some(hashes)
}

/// The buckets that may have any of those, each with the hashes that it may have. It stops once they are too many.
fn buckets_for<'a>(
    leaf: &'a OpenLeaf,
    full_hashes: &[u32],
    rows: &Selection,
) -> Vec<(BucketRef<'a>, Vec<u32>)> {
    let mut buckets = Vec::new();
    for (at, segment) in
        leaf.meta.index.iter().enumerate().filter(|(_, it)| rows.meets(it.covered()))
    {
        let mut hashes =
            Vec::from_iter(full_hashes.iter().map(|full| full >> (32 - segment.hash_bits)));
        hashes.dedup();
        let mut by_bucket = std::collections::BTreeMap::<usize, Vec<u32>>::new();
        for hash in hashes {
            segment
                .buckets_of(hash)
                .for_each(|number| by_bucket.entry(number).or_default().push(hash));
        }
        buckets.extend(
            by_bucket
                .into_iter()
                .map(|(number, hashes)| (BucketRef { leaf, segment: at, number }, hashes)),
        );
        if buckets.len() > MAX_BUCKETS {
            break;
        }
    }
    buckets
}
