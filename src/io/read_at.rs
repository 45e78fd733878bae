//! A caller's own source of a file's bytes.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// Readers can be used across `catch_unwind`, and nothing of their own depends on a source's state.
pub type SharedReadAt = Arc<AssertUnwindSafe<Box<dyn ReadAt>>>;

/// A file that can be read at any place, by any number of threads at once.
///
/// ```
#[doc = include_str!("../doc_setup.txt")]
/// use bifolio::{FileReader, Location, ReadAt, ReaderOptions};
///
/// /// A file that is stored with every bit flipped.
/// struct Flipped(Vec<u8>);
///
/// impl ReadAt for Flipped {
///     fn size(&self) -> std::io::Result<u64> {
///         Ok(self.0.len() as u64)
///     }
///
///     fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> std::io::Result<()> {
///         let stored = &self.0[offset as usize..];
///         buffer.iter_mut().zip(stored).for_each(|(byte, stored)| *byte = !stored);
///         Ok(())
///     }
/// }
///
/// let source = Flipped(bytes.iter().map(|byte| !byte).collect());
/// let file = FileReader::open(Location::from_source("trees", source), ReaderOptions::default())?;
/// assert_eq!(file.num_rows(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait ReadAt: Send + Sync {
    /// The size of the file. Opening it asks once, before anything is read.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` with the bytes from `offset` on, which all lie within that size.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
}
