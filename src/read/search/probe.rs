//! Finds the candidates for a filter in the key indexes of its leaves.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use super::bound::BoundFilter;
use super::key_filters;
use crate::Result;
use crate::filter::{Check, Selection, Test};
use crate::format::proto::IndexSegment;
use crate::index::sorted_hashes;
use crate::key_filter::KeyFilter;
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
    let mut sought = Vec::new();
    for &test in &filter.row_tests {
        let leaf = &*filter.leaves[filter.tests[test].target];
        let Some(hashes) = sought_hashes(&filter.tests[test].test, leaf) else { continue };
        possible[test] =
            all.without(&leaf.meta.index.iter().map(|segment| segment.covered()).collect());
        sought.push((test, leaf, hashes));
    }
    // An OR with a test that has no index leaves every row.
    if filter.condition.possible_rows(&possible, &all) == all {
        return Ok(None);
    }
    let mut buckets = Vec::new();
    let mut probes = Vec::new();
    for (test, leaf, hashes) in sought {
        let index = &leaf.meta.index;
        let segments =
            Vec::from_iter((0..index.len()).filter(|&at| all.meets(index[at].covered())));
        let key_filters = key_filters::load(leaf, &segments, scheduler).await?;
        for (segment, key_filter) in segments.into_iter().zip(key_filters) {
            for (number, hashes) in by_bucket(&index[segment], key_filter.as_deref(), &hashes) {
                buckets.push(BucketRef { leaf, segment, number });
                probes.push(Probe { test, hashes });
            }
            if buckets.len() > MAX_BUCKETS {
                key_filters::charge(&buckets, scheduler);
                return Ok(None);
            }
        }
    }
    key_filters::charge(&buckets, scheduler);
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
fn sought_hashes<'a>(test: &'a Test, leaf: &OpenLeaf) -> Option<Cow<'a, [u32]>> {
    match &test.check {
        _ if leaf.meta.index.is_empty() || test.if_null => None,
        Check::Listed { points, negated: false } => Some(points.index_hashes().into()),
        Check::Values(set) if !set.starts_inside() => {
            Some(sorted_hashes(&set.points(leaf.shape.value_type)?).into())
        }
        _ => None,
    }
}

/// The buckets that may have any of those, each with the hashes that it may have.
fn by_bucket(
    segment: &IndexSegment,
    key_filter: Option<&KeyFilter>,
    full_hashes: &[u32],
) -> BTreeMap<usize, Vec<u32>> {
    let hashes = full_hashes.iter().map(|full| full >> (32 - segment.hash_bits));
    let may_have = |&hash: &u32| key_filter.is_none_or(|filter| filter.may_have(hash));
    let mut hashes = Vec::from_iter(hashes.filter(may_have));
    hashes.dedup();
    let mut buckets = BTreeMap::<usize, Vec<u32>>::new();
    for hash in hashes {
        segment.buckets_of(hash).for_each(|number| buckets.entry(number).or_default().push(hash));
    }
    buckets
}

/// Whether statistics would rule out too few of an index's candidates to be worth a round trip.
pub fn are_few(candidates: &Selection) -> bool {
    candidates.count() <= 1 << 12
}
