//! What `bifolio.Loader` takes the order of its rows from.

use bifolio::EpochOrder;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

#[pyclass(frozen)]
pub struct Epoch(EpochOrder);

#[pymethods]
impl Epoch {
    /// `shuffle` has the seed and the epoch, and `blocks` the rows of a block and of a window.
    #[new]
    fn new(
        rows: u64,
        rank: u64,
        world_size: u64,
        shuffle: Option<[u64; 2]>,
        blocks: Option<[u64; 2]>,
    ) -> Self {
        let order = EpochOrder::new(rows).for_rank(rank, world_size);
        let order =
            shuffle.into_iter().fold(order, |order, [seed, epoch]| order.shuffled(seed, epoch));
        Self(
            blocks.into_iter().fold(order, |order, [block, window]| order.in_blocks(block, window)),
        )
    }

    /// The rows at some ranges of places, as numbers of eight bytes.
    fn rows<'py>(&self, py: Python<'py>, places: Vec<[u64; 2]>) -> Bound<'py, PyBytes> {
        let rows = places.into_iter().flat_map(|[start, end]| self.0.rows(start..end));
        PyBytes::new(py, &py.detach(|| Vec::from_iter(rows.flat_map(u64::to_ne_bytes))))
    }

    fn __len__(&self) -> usize {
        self.0.len() as usize
    }
}
