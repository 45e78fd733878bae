//! What a file says of itself: its schema, how its leaves are stored, and their statistics.

use std::sync::Arc;

use arrow_schema::{DataType, Schema, SchemaRef};

use super::fetch::Scheduler;
use super::plan::{PageRef, length};
use crate::format::proto;
use crate::{Encoding, FileStatistics, Result};

/// How one leaf column is stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeafLayout {
    /// The position of the column that it is a part of.
    pub column: usize,
    /// The names of that column and of the fields down to the leaf, with dots between.
    pub path: String,
    /// The type of its values.
    pub data_type: DataType,
    /// Every encoding that any of its chunks uses.
    pub encodings: Vec<Encoding>,
    /// The positions of the columns that it leans on. Reading it reads the same rows of those.
    pub leans_on: Vec<usize>,
    /// How many pages it has.
    pub pages: usize,
    /// How many chunks those hold.
    pub chunks: usize,
    /// The size of its pages, with their headers, models and statistics.
    pub bytes: u64,
    /// The size of its chunks alone.
    pub chunk_bytes: u64,
    /// The size of its key index, if it has one. That is no part of `bytes`.
    pub index_bytes: Option<u64>,
    /// About what it takes in memory, as Arrow arrays.
    pub decoded_bytes: u64,
}

pub async fn schema(Scheduler { file, jobs, .. }: Scheduler) -> Result<SchemaRef> {
    let columns = file.first_columns(usize::MAX, &jobs).await?;
    let fields = Vec::from_iter(columns.iter().map(|column| column.shape.trees[0].field.clone()));
    Ok(Arc::new(Schema::new_with_metadata(fields, file.directory.table.metadata.clone())))
}

pub async fn layout(scheduler: Scheduler) -> Result<Vec<LeafLayout>> {
    let mut layouts = Vec::new();
    for column in scheduler.file.first_columns(usize::MAX, &scheduler.jobs).await? {
        for leaf in column.leaves() {
            let leaf = leaf?;
            let pages = &leaf.meta.pages;
            let all = Vec::from_iter((0..pages.len()).map(|page| PageRef { leaf: &leaf, page }));
            let mut chunks = 0;
            for some in all.chunks(64) {
                chunks +=
                    scheduler.load(some).await?.iter().map(|header| header.len()).sum::<usize>();
            }
            layouts.push(LeafLayout {
                column: column.position,
                path: leaf.shape.path.clone(),
                data_type: leaf.shape.data_type.clone(),
                encodings: Encoding::all_in(leaf.meta.encodings).collect(),
                leans_on: leaf
                    .meta
                    .relation
                    .iter()
                    .flat_map(|relation| relation.columns())
                    .collect(),
                pages: pages.len(),
                chunks,
                bytes: pages.iter().map(|page| length(&page.extent)).sum(),
                chunk_bytes: pages
                    .iter()
                    .map(|page| page.extent.end - page.header.range().end)
                    .sum(),
                index_bytes: leaf
                    .meta
                    .index
                    .iter()
                    .map(|segment| segment.size())
                    .reduce(u64::saturating_add),
                decoded_bytes: pages.iter().map(|page| page.decoded_size).sum(),
            });
        }
    }
    Ok(layouts)
}

pub async fn statistics(Scheduler { file, jobs, .. }: Scheduler) -> Result<FileStatistics> {
    let mut leaves = Vec::new();
    for column in file.first_columns(FileStatistics::MAX_LEAVES, &jobs).await? {
        for leaf in column.leaves().take(FileStatistics::MAX_LEAVES - leaves.len()) {
            let leaf = leaf?;
            let pages = leaf.page_summaries(&leaf.meta.pages)?.filter(|pages| pages.len() > 0);
            let statistics = pages.map(|pages| pages.total());
            leaves.push(proto::LeafStatistics { rows: column.tree_rows(leaf.tree), statistics });
        }
    }
    Ok(FileStatistics(proto::FileStatistics { leaves }))
}
