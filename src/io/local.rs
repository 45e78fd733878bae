//! Local files, for reading.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use bytes::Bytes;

/// Opens a regular file. It looks first, as opening a named pipe or a device can wait for ever.
pub fn open(path: &Path) -> io::Result<File> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() {
        return File::open(path);
    }
    let kind =
        if metadata.is_dir() { io::ErrorKind::IsADirectory } else { io::ErrorKind::NotSeekable };
    Err(io::Error::new(kind, "it is not a regular file"))
}

#[allow(unsafe_code)]
pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: a map is sound as long as nobody changes the file in place. Our writer never does, and
    // `ReaderOptions::mmap` makes the caller vouch for others.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file)? }))
}

pub fn replaced() -> io::Error {
    io::Error::new(io::ErrorKind::StaleNetworkFileHandle, "the file was replaced while it was open")
}
