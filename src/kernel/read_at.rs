//! Positioned reads that any number of threads can make on one open file.

use std::fs::File;
use std::io;

/// Reads exactly `len` bytes at `offset`.
pub fn read_at(file: &File, offset: u64, len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(len).map_err(|_| io::ErrorKind::OutOfMemory)?;
    while bytes.len() < len {
        match read_more(file, offset + bytes.len() as u64, len - bytes.len(), &mut bytes) {
            Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
    Ok(bytes)
}

/// Reads into spare capacity, since zeroing it first costs a third as much as a cached read.
#[cfg(unix)]
fn read_more(file: &File, offset: u64, len: usize, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let (filled, _) = rustix::io::pread(file, &mut bytes.spare_capacity_mut()[..len], offset)?;
    let count = filled.len();
    // SAFETY: `pread` initialized `count` bytes after the old length.
    unsafe { bytes.set_len(bytes.len() + count) };
    Ok(count)
}

#[cfg(windows)]
fn read_more(file: &File, offset: u64, len: usize, bytes: &mut Vec<u8>) -> io::Result<usize> {
    let start = bytes.len();
    bytes.resize(start + len, 0);
    let result = std::os::windows::fs::FileExt::seek_read(file, &mut bytes[start..], offset);
    bytes.truncate(start + result.as_ref().map_or(0, |&count| count));
    result
}
