//! Checks one page: every checksum, that each chunk decodes, and that the statistics are true.

use std::ops::Range;
use std::slice;
use std::sync::Arc;

use bytes::Bytes;

use super::chunks::{Chunk, PageChunks, Unchecked};
use super::file::OpenLeaf;
use super::room::Room;
use super::scheduler::Scheduler;
use super::verify::Faults;
use crate::column::Leaf;
use crate::column::chunk::Wanted;
use crate::encoding::{Model, Scratch};
use crate::error::ensure;
use crate::filter::{Summaries, Tally};
use crate::format::PageHeader;
use crate::{Error, Result};

/// A page whose header is sound, and what has been found in it so far.
struct Check {
    leaf: Arc<OpenLeaf>,
    header: Arc<PageHeader>,
    chunks: Bytes,
    max_value_bytes: u64,
    of_chunks: Option<Summaries>,
    /// With what its chunks have added up to, unless one lay outside its bounds.
    of_page: Option<(Summaries, Option<Tally>)>,
    faults: Faults,
}

pub async fn check(scheduler: &Scheduler, leaf: Arc<OpenLeaf>, number: usize) -> Result<Faults> {
    let (page, mut faults) = (&leaf.meta.pages[number], Faults::default());
    let options = &scheduler.file.options;
    let headers = scheduler.headers(&[(&leaf, number)], &options.room_for_models()).await;
    let Some(header) = faults.note(headers, page.touched_rows())?.and_then(|mut all| all.pop())
    else {
        return Ok(faults);
    };
    let statistics = header.statistics.filter(|_| leaf.shape.is_flat());
    let ranges = [header.extent(0..header.len()), statistics.map_or(0..0, |block| block.range())];
    let fetched = scheduler.fetch(&ranges).await?;
    let of_chunks = statistics.map(|block| leaf.chunk_summaries(&header, block, &fetched[1]));
    let of_chunks = faults.note(of_chunks.transpose(), page.rows.clone())?.flatten();
    let of_page = faults.note(leaf.page_summaries(slice::from_ref(page)), page.rows.clone())?;

    let mut check = Check {
        of_page: of_page.flatten().map(|summaries| (summaries, Some(Tally::default()))),
        chunks: fetched[0].clone(),
        max_value_bytes: options.max_value_bytes,
        leaf: leaf.clone(),
        header: header.clone(),
        of_chunks,
        faults,
    };
    for (block, chunks) in header.runs() {
        let rows = header.touched_rows(chunks.clone());
        let wanted = Vec::from_iter(block.map(|block| (&*leaf, block, rows.clone())));
        let models = scheduler.models(&wanted, &options.room_for_models()).await;
        if let Some(mut models) = check.faults.note(models, rows)? {
            let work = move || check.run(chunks, models.pop().as_deref()).map(|()| check);
            check = scheduler.crew.spawn(work).await?;
        }
    }
    let Check { of_page, mut faults, .. } = check;
    if faults.is_empty() && of_page.is_some_and(|(page, found)| found != Some(page.tally(0))) {
        let untrue = Error::corrupt("the statistics of a page are untrue");
        faults.note::<()>(Err(leaf.blame(untrue, page.rows.clone())), page.rows.clone())?;
    }
    Ok(faults)
}

impl Check {
    fn run(&mut self, chunks: Range<usize>, model: Option<&Model>) -> Result<()> {
        let (leaf, header, bytes) = (self.leaf.clone(), self.header.clone(), self.chunks.clone());
        let (rows, room) = (header.rows(chunks.clone()).into(), Room::new(self.max_value_bytes));
        let page = PageChunks { leaf: &leaf, header: &header, rows: &rows, room: &room };
        let (mut wanted, mut scratch) = (Wanted::default(), Scratch::default());
        for chunk in chunks {
            let end_of = |chunks| super::plan::length(&header.extent(0..chunks)) as usize;
            let bytes = &bytes[end_of(chunk)..end_of(chunk + 1)];
            let unchecked = Unchecked { number: chunk, bytes, model, shared: None };
            let decode = |whole: Chunk| self.chunk(chunk, whole, &mut scratch);
            let result = page.visit(unchecked, &mut wanted, decode);
            self.faults.note(result, header.touched_rows(chunk..chunk + 1))?;
        }
        Ok(())
    }

    fn chunk(&mut self, number: usize, mut chunk: Chunk, scratch: &mut Scratch) -> Result<()> {
        let shape = &self.leaf.shape;
        let mut leaf = Leaf::new(shape);
        let mut start = leaf.counts().collect::<Vec<_>>();
        chunk.read_tracks(&shape.levels, &mut leaf.tracks)?;
        chunk.values()?.0.decode_all(scratch, &mut leaf.values)?;
        if shape.is_flat() || chunk.rows > 1 {
            leaf.check_levels(shape, &mut start)?;
        }
        if let Some(chunks) = &self.of_chunks {
            let found = chunks.tally_within(number, &leaf.values);
            ensure!(found == Some(chunks.tally(number)), "its statistics are untrue");
        }
        if let Some((page, total)) = &mut self.of_page {
            let found = total.zip(page.tally_within(0, &leaf.values));
            *total = found.map(|(total, more)| (total.0 + more.0, total.1 + more.1));
        }
        Ok(())
    }
}
