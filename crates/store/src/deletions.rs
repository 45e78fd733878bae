//! Deletion vectors: the rows of a file that its table no longer has.

use std::ops::Range;

use bytes::Bytes;
use roaring::{RoaringBitmap, RoaringTreemap};

use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::manifest::Base;
use crate::record::FORMAT_2;
use crate::record::proto::{Deletions, List};
use crate::{Error, Result};

/// A larger one would make each commit to its table longer.
const MOST_INLINE_BYTES: usize = 256;

/// The runs of a bitmap's rows, ascending.
pub fn runs(rows: &RoaringTreemap) -> impl Iterator<Item = Range<u64>> {
    fn runs_of((high, low): (u32, &RoaringBitmap)) -> impl Iterator<Item = Range<u64>> {
        let row = move |low: u32| u64::from(high) << 32 | u64::from(low);
        let mut rows = low.iter();
        std::iter::from_fn(move || rows.next_range())
            .map(move |run| row(*run.start())..row(*run.end()) + 1)
    }
    rows.bitmaps().flat_map(runs_of)
}

impl Deletions {
    pub fn inline(mut rows: RoaringTreemap) -> Result<Self> {
        rows.optimize();
        let mut bitmap = Vec::with_capacity(rows.serialized_size());
        rows.serialize_into(&mut bitmap)?;
        Ok(Self { rows: rows.len(), bitmap: bitmap.into(), list: None })
    }
}

fn decode(file: &DataFile, bitmap: &Bytes) -> Result<RoaringTreemap> {
    let fits = |rows: &RoaringTreemap| {
        rows.len() == file.deleted_rows() && rows.max().is_none_or(|last| last < file.entry.rows)
    };
    let rows = RoaringTreemap::deserialize_from(&bitmap[..]).ok().filter(fits);
    rows.ok_or_else(|| Error::corrupt(format!("the deletion vector of {} is damaged", file.key())))
}

impl Catalog {
    /// The deleted rows of each of some files of that version.
    pub fn deleted_rows(&self, version: u64, files: &[&DataFile]) -> Result<Vec<RoaringTreemap>> {
        let stored = files.iter().filter_map(|file| file.entry.deletions.as_ref()?.list.clone());
        let mut lists = self.lists().get(version, &Vec::from_iter(stored))?.into_iter();
        let read = |file: &&DataFile| match &file.entry.deletions {
            None => Ok(RoaringTreemap::new()),
            Some(Deletions { list: None, bitmap, .. }) => decode(file, bitmap),
            Some(_) => decode(file, &lists.next().unwrap_or_default().bitmap),
        };
        files.iter().map(read).collect()
    }

    /// The stored form, for a commit after that version.
    pub fn stage_deletions(&self, version: u64, rows: RoaringTreemap) -> Result<Deletions> {
        let mut deletions = Deletions::inline(rows)?;
        if deletions.bitmap.len() > MOST_INLINE_BYTES {
            let list = List { bitmap: std::mem::take(&mut deletions.bitmap), ..List::default() };
            deletions.list = Some(self.lists().write(Base { version, format: FORMAT_2 }, &list)?);
        }
        Ok(deletions)
    }
}
