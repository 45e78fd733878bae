//! Writes bytes of any format to a [`Location`].

use std::io::{self, Write};

use bytes::Bytes;

use super::atomic_file::Staging;
use super::{Destination, Location, Then};
use crate::pool::{Caller, block_on};
use crate::{ErrorKind, Result};

/// Writes any bytes by the rules of [`FileWriter::create`](crate::FileWriter::create): they appear
/// at the location whole or not at all. On Linux, not even a kill leaves a temporary file.
///
/// An error of [`Write::write`] has this crate's [`Error`](crate::Error) inside.
///
/// ```
/// use std::io::Write;
///
/// # let folder = tempfile::tempdir()?;
/// let path = folder.path().join("trees.csv");
/// let mut writer = bifolio::AtomicWriter::create(&path)?;
/// writer.write_all(b"name\nash\n")?;
/// assert!(!path.exists());
/// writer.commit()?;
/// assert_eq!(std::fs::read(&path)?, b"name\nash\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct AtomicWriter(Destination);

impl AtomicWriter {
    /// Starts a file that replaces what is at `location` only on [`Self::commit`].
    pub fn create(location: impl Into<Location>) -> Result<Self> {
        Destination::staged(location.into(), Caller::Blocking, Staging::Unnamed).map(Self)
    }

    /// Makes the file appear. Dropping the writer instead discards it.
    pub fn commit(mut self) -> Result<()> {
        block_on(self.0.append(Vec::new(), Then::Commit))
    }
}

impl Write for AtomicWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let parts = vec![Bytes::copy_from_slice(bytes)];
        let Err(error) = block_on(self.0.append(parts, Then::GoOn)) else {
            return Ok(bytes.len());
        };
        Err(match error.kind() {
            ErrorKind::Io(kind) => io::Error::new(kind, error),
            _ => io::Error::other(error),
        })
    }

    /// Does nothing, since nothing can be seen before the commit.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
