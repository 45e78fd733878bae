//! Cuts the wanted rows into batches, and makes the plan of each.
//!
//! A plan takes two calls, since the second needs headers: [`Planner::propose`] and [`Planner::plan`].

use std::ops::Range;
use std::sync::Arc;

use super::batch_size::BatchSize;
use super::chunks::{chunk_runs, decoded_size, length, prorated, touched_pages};
use super::rows::{BatchRows, Remaining};
use crate::Error;
use crate::filter::Selection;
use crate::format::{Block, PageHeader, PageMeta};
use crate::read::open::OpenLeaf;

pub struct Planner {
    pub leaves: Arc<[Arc<OpenLeaf>]>,
    references: References,
    pub remaining: Remaining,
    pub size: BatchSize,
    /// The next batch lies within these rows, as its first row must.
    pub bounds: Range<u64>,
    /// What each row takes in the leaves whose rows are all of one size.
    fixed_row_size: u64,
}

/// The columns that any leaf leans on, in ascending order, each with its place among the leaves.
type References = Option<Arc<[(usize, usize)]>>;

/// The rows of one batch, and the pages that hold them.
pub struct Plan {
    pub rows: BatchRows,
    /// An estimate.
    pub decoded_size: u64,
    pub leaves: Arc<[Arc<OpenLeaf>]>,
    references: References,
    /// By leaf, then in order.
    pub pages: Vec<PagePlan>,
}

pub struct PagePlan {
    /// The leaf's place in the plan.
    pub leaf: usize,
    pub header: Arc<PageHeader>,
}

/// A page whose header is wanted.
pub struct PageRef<'a> {
    pub leaf: &'a OpenLeaf,
    pub page: usize,
}

/// A model that is wanted, and some rows that need it.
pub struct ModelRef<'a> {
    pub leaf: &'a OpenLeaf,
    pub block: Block,
    pub rows: Range<u64>,
}

impl PageRef<'_> {
    pub fn meta(&self) -> &PageMeta {
        &self.leaf.meta.pages[self.page]
    }
}

impl Planner {
    pub fn new(leaves: Arc<[Arc<OpenLeaf>]>, remaining: Remaining, size: BatchSize) -> Self {
        let fixed = leaves.iter().filter(|leaf| !leaf.shape.varies());
        let fixed_row_size =
            fixed.map(|leaf| leaf.shape.slot_sizes[0]).fold(0, u64::saturating_add);
        Self { leaves, references: None, remaining, size, bounds: 0..u64::MAX, fixed_row_size }
    }

    /// The columns that its leaves lean on, in ascending order, unless it has been given those.
    pub fn missing_references(&self) -> Vec<usize> {
        let leaves = self.leaves.iter().filter(|_| self.references.is_none());
        let relations = leaves.filter_map(|leaf| leaf.meta.relation.as_ref());
        let mut columns = Vec::from_iter(relations.flat_map(|relation| relation.columns()));
        columns.sort_unstable();
        columns.dedup();
        columns
    }

    /// Plans the leaves of those columns too, after its own.
    pub fn add_references(&mut self, columns: &[usize], references: Vec<Arc<OpenLeaf>>) {
        let mut places = vec![None; references.len()];
        for (place, leaf) in self.leaves.iter().enumerate() {
            if let Ok(at) = references.binary_search_by_key(&leaf.id, |reference| reference.id) {
                places[at] = Some(place);
            }
        }
        let mut more = Vec::new();
        let places = places.into_iter().zip(references).map(|(place, reference)| {
            place.unwrap_or_else(|| {
                more.push(reference);
                self.leaves.len() + more.len() - 1
            })
        });
        self.references = Some(columns.iter().copied().zip(places).collect());
        if !more.is_empty() {
            self.leaves = self.leaves.iter().cloned().chain(more).collect();
        }
    }

    /// The next rows, cut by the sizes of whole pages so as not to need the headers of far too many.
    pub fn propose(&self) -> BatchRows {
        let count = self.size.first_try(self.fixed_row_size);
        let mut rows = self.remaining.peek(count, &self.bounds, true);
        let by_pages = |rows: &Selection| {
            let mut size: u64 = 0;
            for leaf in self.leaves.iter().filter(|leaf| leaf.shape.varies()) {
                for page in &leaf.meta.pages[leaf.meta.pages_of(&rows.span())] {
                    let held = page.touched_rows();
                    let wanted = rows.within(held.clone()).map(|range| length(&range)).sum();
                    size = size.saturating_add(prorated(page.decoded_size, wanted, length(&held)));
                }
            }
            size
        };
        if rows.count() > 1 {
            self.shrink(&mut rows, by_pages);
        }
        rows
    }

    /// The pages that hold some rows, by leaf and then in order.
    pub fn pages(&self, rows: &BatchRows) -> Vec<PageRef<'_>> {
        let mut pages = Vec::with_capacity(self.leaves.len());
        for leaf in &*self.leaves {
            pages.extend(touched_pages(leaf, &rows.selection).map(|page| PageRef { leaf, page }));
        }
        pages
    }

    /// Cuts proposed rows down to a batch, by the sizes in the headers of their [`Self::pages`].
    pub fn plan(&self, mut rows: BatchRows, headers: Vec<Arc<PageHeader>>) -> Plan {
        let leaves = self.leaves.iter().enumerate();
        let places =
            leaves.flat_map(|(at, leaf)| touched_pages(leaf, &rows.selection).map(move |_| at));
        let mut pages =
            Vec::from_iter(places.zip(headers).map(|(leaf, header)| PagePlan { leaf, header }));
        let decoded_size = self.shrink(&mut rows, |rows| {
            let varying = pages.iter().filter(|page| self.leaves[page.leaf].shape.varies());
            varying.map(|page| decoded_size(&page.header, rows)).fold(0, u64::saturating_add)
        });
        pages.retain(|page| rows.selection.meets(page.header.touched_rows(0..page.header.len())));
        Plan {
            rows,
            decoded_size,
            leaves: self.leaves.clone(),
            references: self.references.clone(),
            pages,
        }
    }

    /// Drops rows from the end until they fit a batch, and returns what it takes to decode them.
    fn shrink(&self, rows: &mut BatchRows, varying_size: impl Fn(&Selection) -> u64) -> u64 {
        loop {
            let count = rows.count();
            let repeats = count as f64 / rows.selection.count() as f64;
            let varying = (varying_size(&rows.selection) as f64 * repeats) as u64;
            let size = varying.saturating_add(self.fixed_row_size.saturating_mul(count));
            let Some(fewer) = self.size.next_try(count, size) else {
                return (size as f64 / repeats.min(1.0)) as u64;
            };
            // Fewer rows mustn't need a page that these don't.
            let has_no_gaps = rows.selection.ranges().len() == 1;
            *rows = self.remaining.peek(fewer, &self.bounds, has_no_gaps);
        }
    }
}

impl Plan {
    /// The place among its leaves of a column that another leans on.
    pub fn reference(&self, column: usize) -> Option<usize> {
        let references = self.references.as_ref()?;
        references.binary_search_by_key(&column, |entry| entry.0).ok().map(|at| references[at].1)
    }

    pub fn pages_of(&self, leaf: usize) -> impl Iterator<Item = &PageHeader> {
        let first = self.pages.partition_point(|page| page.leaf < leaf);
        self.pages[first..]
            .iter()
            .take_while(move |page| page.leaf == leaf)
            .map(|page| &*page.header)
    }

    /// The models that its chunks need.
    pub fn models(&self) -> Vec<ModelRef<'_>> {
        let mut models = Vec::new();
        for PagePlan { leaf, header } in &self.pages {
            for (block, chunks) in header.models() {
                let rows = header.touched_rows(chunks);
                if self.rows.selection.meets(rows.clone()) {
                    models.push(ModelRef { leaf: &self.leaves[*leaf], block, rows });
                }
            }
        }
        models.dedup_by_key(|model| (model.leaf.id, model.block));
        models
    }

    /// Where its chunks are in the file, in ascending order.
    pub fn extents(&self) -> Vec<Range<u64>> {
        let mut extents = Vec::new();
        for PagePlan { header, .. } in &self.pages {
            let runs = chunk_runs(header, &self.rows.selection, u64::MAX);
            let missing = runs.into_iter().filter(|chunks| header.held(chunks.clone()).is_none());
            extents.extend(missing.map(|chunks| header.extent(chunks)));
        }
        extents.sort_unstable_by_key(|extent| extent.start);
        extents
    }

    /// Lays an error to the leaf that takes the most.
    pub fn locate_in_largest(&self, error: Error) -> Error {
        let size = |page: &&PagePlan| {
            let fixed = self.leaves[page.leaf].shape.slot_sizes[0];
            fixed.max(decoded_size(&page.header, &self.rows.selection))
        };
        let largest = self.pages.iter().max_by_key(size).map_or(0, |page| page.leaf);
        self.leaves[largest].locate(error, self.rows.selection.span())
    }
}
