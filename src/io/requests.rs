//! Reads of many ranges in few requests, and those that were started before they are needed.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::Shared;

use super::source::{Reading, Source, Tuning};
use crate::Result;
use crate::pool::{Caller, JobQueue};

const LOCAL_TUNING: Tuning = Tuning { merge_gap: 0, request_bytes: 1 << 20 };

/// Requests that have been made, by their first byte.
#[derive(Default)]
pub struct Requests(BTreeMap<u64, Request>);

struct Request {
    range: Range<u64>,
    /// No row from this one on needs it.
    end_row: u64,
    bytes: Shared<Reading>,
}

impl Requests {
    pub fn start(
        &mut self,
        range: Range<u64>,
        end_row: u64,
        source: &Arc<Source>,
        jobs: &JobQueue,
    ) {
        let bytes = source.start(range.clone(), jobs).shared();
        self.0.insert(range.start, Request { range, end_row, bytes });
    }

    pub fn bytes(&self) -> u64 {
        self.0.values().map(|request| request.range.end - request.range.start).sum()
    }

    /// Lets go of what only rows before this one need.
    pub fn release_before(&mut self, row: u64) {
        self.0.retain(|_, request| request.end_row > row);
    }

    /// The bytes of each range, from these requests or else from new ones, in one round trip at most.
    pub async fn fetch(
        &self,
        ranges: &[Range<u64>],
        source: &Arc<Source>,
        jobs: &JobQueue,
    ) -> Result<Vec<Bytes>> {
        if !source.is_remote() && jobs.caller == Caller::Blocking {
            let read = |range: &Range<u64>| {
                source.in_tail(range).map_or_else(|| source.read_shared(range.clone()), Ok)
            };
            return ranges.iter().map(read).collect();
        }
        let mut missing = ranges.to_vec();
        missing.retain(|range| source.in_tail(range).is_none() && self.holding(range).is_none());
        let mut new = Self::default();
        for range in merged(missing, source.remote_tuning().unwrap_or(LOCAL_TUNING)) {
            new.start(range, 0, source, jobs);
        }
        let mut fetched = Vec::with_capacity(ranges.len());
        for range in ranges {
            let mut parts = Vec::from_iter(source.in_tail(range));
            let requests = new.holding(range).or_else(|| self.holding(range));
            let mut rest = range.clone();
            for request in requests.filter(|_| parts.is_empty()).unwrap_or_default() {
                parts.push(request.part(&rest).await?);
                rest.start = request.range.end;
            }
            fetched.push(if parts.len() == 1 {
                parts.swap_remove(0)
            } else {
                parts.concat().into()
            });
        }
        Ok(fetched)
    }

    /// The requests that hold all of `range` between them.
    fn holding(&self, range: &Range<u64>) -> Option<Vec<&Request>> {
        let mut requests = Vec::new();
        let mut at = range.start;
        while at < range.end {
            let (_, request) = self.0.range(..=at).next_back()?;
            requests.push(request.range.contains(&at).then_some(request)?);
            at = request.range.end;
        }
        Some(requests)
    }
}

impl Request {
    async fn part(&self, wanted: &Range<u64>) -> Result<Bytes> {
        let within =
            |at: u64| (at.clamp(self.range.start, self.range.end) - self.range.start) as usize;
        Ok(self.bytes.clone().await?.slice(within(wanted.start)..within(wanted.end)))
    }
}

/// Sorts ranges, and joins those that `tuning` allows.
fn merged(mut ranges: Vec<Range<u64>>, tuning: Tuning) -> Vec<Range<u64>> {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let is_near = next.start <= last.end.saturating_add(tuning.merge_gap);
        let fits = next.end.saturating_sub(last.start) <= tuning.request_bytes;
        let joins = next.start < last.end || (is_near && fits);
        last.end = if joins { last.end.max(next.end) } else { last.end };
        joins
    });
    ranges
}
