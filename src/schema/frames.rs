//! Follows the pandas `RangeIndex` of a stream of batches, each of which has that of its whole frame.

use arrow_schema::Metadata;

use super::range_index::RangeIndex;
use crate::Result;

#[derive(Clone, Default)]
pub struct Frames {
    /// That of the latest frame, and how many of its rows have come.
    latest: Option<RangeIndex>,
    latest_rows: u64,
    /// That of all the frames, as long as they make one range.
    joined: Option<RangeIndex>,
    rows: u64,
    has_had_index: bool,
}

impl Frames {
    /// Notes that the next batch has another schema than the last, with this index. It is refused if
    /// that ends a range that has a name and is wanted.
    pub fn start(&mut self, index: Option<RangeIndex>, is_wanted: bool) -> Result<()> {
        let is_complete = self.latest.as_ref().is_some_and(|it| it.is_for(self.latest_rows));
        if index == self.latest && !is_complete {
            return Ok(());
        }
        // A slice of a table keeps the index of the whole, which then isn't true of it.
        let so_far = self.joined.as_ref().filter(|joined| joined.is_for(self.rows));
        let joined = match self.rows {
            0 => index.clone(),
            _ => so_far.zip(index.as_ref()).and_then(|(so_far, next)| so_far.followed_by(next)),
        };
        let is_broken = index.is_some() && joined.is_none();
        if let Some(named) = so_far.filter(|so_far| is_wanted && is_broken && so_far.is_named()) {
            return Err(named.would_be_lost());
        }
        self.has_had_index |= index.is_some();
        self.latest = index;
        self.latest_rows = 0;
        self.joined = joined;
        Ok(())
    }

    pub fn add_rows(&mut self, rows: usize) {
        self.latest_rows = self.latest_rows.saturating_add(rows as u64);
        self.rows = self.rows.saturating_add(rows as u64);
    }

    /// Puts the index of the rows in place of the one that was declared, unless no batch has had one.
    pub fn describe(&self, declared: &RangeIndex, metadata: &mut Metadata) {
        let has_labels = self.joined.iter().chain([declared]).any(RangeIndex::has_labels);
        if self.has_had_index && has_labels && self.joined.as_ref() != Some(declared) {
            RangeIndex::store(self.joined.as_ref(), metadata);
        }
    }
}
