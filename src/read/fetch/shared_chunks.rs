//! Keeps an opaque chunk decoded for whoever needs another part of it: the next batch, or a later lookup.

use std::sync::{Arc, OnceLock};

use foldhash::HashMap;

use super::memory_limit::MemoryLimit;
use crate::Encoding;
use crate::encoding::Values;
use crate::read::open::{Key, OpenFile, OpenLeaf};
use crate::read::plan::{PagePlan, Plan};

/// The values of a chunk, once someone has decoded them. `None` if that failed.
pub type SharedChunk = Arc<OnceLock<Option<Values>>>;

/// A chunk of fewer rows is mostly wanted by whoever wants one of them.
const MIN_CACHED_ROWS: usize = 8;

/// Where one batch finds the chunks that it shares.
pub enum SharedChunks {
    /// Those that it has in common with the batch before or after it.
    Neighbours(HashMap<Key, SharedChunk>),
    /// The open file's cache, for scattered rows.
    Cache(Arc<OpenFile>),
}

impl SharedChunks {
    /// The place for the chunk at `offset`, which holds that many rows of that size.
    pub fn get(&self, leaf: &OpenLeaf, offset: u64, rows: usize, size: u64) -> Option<SharedChunk> {
        let key = Key::Chunk(leaf.id, offset);
        match self {
            Self::Neighbours(chunks) => chunks.get(&key).cloned(),
            Self::Cache(_) if rows < MIN_CACHED_ROWS => None,
            Self::Cache(file) => {
                let known = file.caches.chunks.get([key].into_iter()).pop().flatten();
                // The first lookup only leaves a mark, since in a large file few chunks get a second.
                if known.is_none() {
                    file.caches.chunks.insert(key, SharedChunk::default(), size as usize);
                }
                known
            }
        }
    }
}

/// The chunks of the last batch that the next one may need.
#[derive(Default)]
pub struct Boundary(HashMap<Key, SharedChunk>);

impl Boundary {
    /// Moves past a batch. `next_row` is where the next one starts, if there is one.
    pub fn pass(&mut self, plan: &Plan, next_row: Option<u64>, max_bytes: u64) -> SharedChunks {
        let mut shared = std::mem::take(&mut self.0);
        let Some(next_row) = next_row else { return SharedChunks::Neighbours(shared) };
        let limit = MemoryLimit::new(max_bytes);
        for PagePlan { leaf, header } in &plan.pages {
            let leaf = &plan.leaves[*leaf];
            let may_be_opaque = Encoding::all_in(leaf.meta.encodings).any(Encoding::is_opaque);
            if !may_be_opaque || !header.rows(0..header.len()).contains(&next_row) {
                continue;
            }
            let chunk = header.chunks_of(&(next_row..next_row + 1)).start;
            let is_common = header.rows(chunk..chunk).start < plan.rows.selection.span().end;
            if is_common && limit.reserve(header.decoded_size(chunk..chunk + 1)).is_ok() {
                let key = Key::Chunk(leaf.id, header.extent(chunk..chunk).start);
                self.0.insert(key, shared.entry(key).or_default().clone());
            }
        }
        SharedChunks::Neighbours(shared)
    }
}
