//! Decides when the filter of an index's segment is worth reading.
//!
//! One lookup is best served by a bucket, which is smaller and needs no further round trip. So a filter is read
//! once the lookups in its segment have cost as much as it does, unless it is at hand already.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::Result;
use crate::key_filter::KeyFilter;
use crate::read::fetch::{BucketRef, KeyFilterRef, Scheduler};
use crate::read::open::OpenLeaf;

/// The filter of each of these segments, where it is to be used.
pub async fn load(
    leaf: &OpenLeaf,
    segments: &[usize],
    scheduler: &Scheduler,
) -> Result<Vec<Option<Arc<KeyFilter>>>> {
    let mut room = scheduler.file.options.budget.key_filters();
    let mut wanted = Vec::new();
    for &segment in segments {
        let Some(block) = leaf.meta.index[segment].filter else { continue };
        let Some(rest) = room.checked_sub(block.len) else { break };
        room = rest;
        let filter = KeyFilterRef { leaf, segment, block };
        // The count starts anew, so that a filter that leaves the cache has to earn its place again.
        let spend = |cost: u64| (cost >= block.len).then_some(0);
        let has_paid = leaf.lookup_costs[segment].try_update(Relaxed, Relaxed, spend).is_ok();
        let is_in_tail = || scheduler.file.source.in_tail(&block.range()).is_some();
        if has_paid || is_in_tail() || scheduler.is_cached(&filter) {
            wanted.push(filter);
        }
    }
    if wanted.is_empty() {
        return Ok(vec![None; segments.len()]);
    }
    let mut loaded = wanted.iter().zip(scheduler.load(&wanted).await?).peekable();
    let filter_of = |&segment: &usize| Some(loaded.next_if(|(it, _)| it.segment == segment)?.1);
    Ok(segments.iter().map(filter_of).collect())
}

/// Notes that a lookup needs these buckets. A request counts as the bytes that are read to save one.
pub fn charge(buckets: &[BucketRef], scheduler: &Scheduler) {
    let request = scheduler.file.source.remote_tuning().map_or(0, |tuning| tuning.merge_gap);
    for &BucketRef { leaf, segment, number } in buckets {
        let bytes = leaf.meta.index[segment].block(number).len;
        leaf.lookup_costs[segment].fetch_add(bytes.saturating_add(request), Relaxed);
    }
}
