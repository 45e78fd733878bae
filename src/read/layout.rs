//! How a file's leaves are stored, for people who want to know where the bytes go.

use arrow_schema::DataType;

use super::scheduler::Scheduler;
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
    /// How many pages it has.
    pub pages: usize,
    /// How many chunks those hold.
    pub chunks: usize,
    /// The size of its pages, with their headers, models and statistics.
    pub bytes: u64,
    /// The size of its chunks alone.
    pub chunk_bytes: u64,
    /// About what it takes in memory, as Arrow arrays.
    pub decoded_bytes: u64,
}

pub async fn layout(scheduler: &Scheduler) -> Result<Vec<LeafLayout>> {
    let (file, mut layouts) = (&scheduler.file, Vec::new());
    file.open_columns((0..file.directory.len()).collect(), scheduler).await?;
    for column in (0..file.directory.len()).filter_map(|position| file.column(position)) {
        for (tree, leaf) in column.leaf_numbers() {
            let leaf = column.leaf(tree, leaf)?;
            let (pages, mut chunks) = (&leaf.meta.pages, 0);
            let numbered: Vec<_> = (0..pages.len()).map(|page| (&*leaf, page)).collect();
            for some in numbered.chunks(64) {
                let headers = scheduler.headers(some, &file.options.room_for_models()).await?;
                chunks += headers.iter().map(|header| header.len()).sum::<usize>();
            }
            let known = Encoding::ALL.iter().copied();
            layouts.push(LeafLayout {
                column: column.position(),
                path: leaf.shape.path.clone(),
                data_type: leaf.shape.data_type.clone(),
                encodings: known
                    .filter(|encoding| leaf.meta.encodings & encoding.bit() != 0)
                    .collect(),
                pages: pages.len(),
                chunks,
                bytes: pages.iter().map(|page| page.extent.end - page.extent.start).sum(),
                chunk_bytes: pages
                    .iter()
                    .map(|page| page.extent.end - page.header.range().end)
                    .sum(),
                decoded_bytes: pages.iter().map(|page| page.weight).sum(),
            });
        }
    }
    Ok(layouts)
}

pub async fn statistics(scheduler: &Scheduler) -> Result<FileStatistics> {
    let (file, most, mut leaves) = (&scheduler.file, FileStatistics::MAX_LEAVES, Vec::new());
    let first_columns = 0..file.directory.len().min(most);
    file.open_columns(first_columns.clone().collect(), scheduler).await?;
    for column in first_columns.filter_map(|position| file.column(position)) {
        for (tree, leaf) in column.leaf_numbers().into_iter().take(most - leaves.len()) {
            let leaf = column.leaf(tree, leaf)?;
            let pages = leaf.page_summaries(&leaf.meta.pages)?.filter(|pages| pages.len() > 0);
            let statistics = pages.map(|pages| pages.total());
            leaves.push(proto::LeafStatistics { rows: column.tree_rows(tree), statistics });
        }
    }
    Ok(FileStatistics(proto::FileStatistics { leaves }))
}
