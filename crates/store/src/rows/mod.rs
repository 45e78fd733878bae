//! Batches and schemas in memory. Nothing here does I/O.

mod coalesce;
mod contents;
mod copy;
mod intake;
mod schemas;

pub use coalesce::{CoalesceOptions, Coalescer, coalesce};
pub use contents::{Contents, check_schema};
pub use copy::{Dictionaries, detach, gather};
pub use intake::Intake;
pub use schemas::Schemas;

/// The items of each part in turn, with an error in place of a part that has one.
pub fn chained<T, I: Iterator<Item = crate::Result<T>>>(
    parts: impl Iterator<Item = crate::Result<I>>,
) -> impl Iterator<Item = crate::Result<T>> {
    parts.flat_map(|part| {
        let failure = part.as_ref().err().cloned();
        part.into_iter().flatten().chain(failure.map(Err))
    })
}
