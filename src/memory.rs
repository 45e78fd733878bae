//! Large allocations, which fail with an error where the standard ones would end the process.

use std::hint::black_box;
use std::io;

use crate::{Error, Result};

/// Up to this size, the data of one task is small beside the memory budget.
pub const ORDINARY_BYTES: usize = 8 << 20;

/// [`Vec::reserve`].
#[inline]
pub fn reserve<T>(buffer: &mut Vec<T>, more: usize) -> Result<()> {
    buffer.try_reserve(more).map_err(|_| exhausted(more.saturating_mul(size_of::<T>())))
}

/// [`Vec::reserve_exact`].
#[inline]
pub fn reserve_exact<T>(buffer: &mut Vec<T>, more: usize) -> Result<()> {
    buffer.try_reserve_exact(more).map_err(|_| exhausted(more.saturating_mul(size_of::<T>())))
}

/// Fails unless that many `copies` of data of an unusual size could be had now. It goes before code
/// whose allocations can't fail, such as another crate's.
pub fn ensure_available(bytes: usize, copies: usize) -> Result<()> {
    if bytes <= ORDINARY_BYTES {
        return Ok(());
    }
    let mut blocks = vec![Vec::<u8>::new(); copies];
    for block in &mut blocks {
        reserve_exact(block, bytes)?;
    }
    // The compiler may otherwise leave out allocations that nothing uses.
    black_box(blocks);
    Ok(())
}

#[cold]
fn exhausted(bytes: usize) -> Error {
    out_of_memory(&format!("{bytes} more bytes"))
}

#[cold]
pub fn out_of_memory(what: &str) -> Error {
    io::Error::new(io::ErrorKind::OutOfMemory, format!("there is no memory for {what}")).into()
}
