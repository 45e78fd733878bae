//! The last bytes of a file: where the directory is, the version and the magic.
//!
//! A checkpoint ends in a *trailer*, which is a footer but for its magic. So a file that is cut off there
//! doesn't pass for a whole one.

use super::{Block, checksum};
use crate::error::ensure;
use crate::wire::Input;
use crate::{Error, Result};

/// The first four and the last four bytes of a file.
pub const MAGIC: [u8; 4] = *b"BFO\x89";
pub const CHECKPOINT_MAGIC: [u8; 4] = *b"BFC\x89";
pub const FOOTER_LEN: usize = 36;
const VERSION: u32 = 1;

pub struct Footer {
    pub directory: Block,
    pub columns: usize,
}

pub fn encode_footer(directory: Block, columns: usize) -> Vec<u8> {
    encode(directory, columns, MAGIC)
}

pub fn encode_trailer(checkpoint: Block, columns: usize) -> Vec<u8> {
    encode(checkpoint, columns, CHECKPOINT_MAGIC)
}

fn encode(directory: Block, columns: usize, magic: [u8; 4]) -> Vec<u8> {
    let mut footer = [directory.len.to_le_bytes(), directory.checksum.to_le_bytes()].concat();
    footer.extend((columns as u32).to_le_bytes());
    let file_len = directory.range().end + FOOTER_LEN as u64;
    footer.extend(seal(&footer, file_len).to_le_bytes());
    footer.extend(VERSION.to_le_bytes());
    footer.extend(magic);
    footer
}

/// Covers the file's length too, which catches bytes that were inserted or removed.
fn seal(fields: &[u8], file_len: u64) -> u64 {
    checksum(fields) ^ file_len
}

/// Reads the last bytes of a file that long.
pub fn decode_footer(tail: &[u8], file_len: u64) -> Result<Footer> {
    let Some(footer) = tail.last_chunk::<FOOTER_LEN>().filter(|footer| footer.ends_with(&MAGIC))
    else {
        return Err(Error::corrupt(match tail {
            [] => "not a Bifolio file: it is empty",
            _ if tail.ends_with(b"PAR1") => "not a Bifolio file: it looks like Parquet",
            _ if tail.ends_with(b"ARROW1") => "not a Bifolio file: it looks like Arrow IPC",
            _ if tail.ends_with(&CHECKPOINT_MAGIC) => {
                "it ends at a checkpoint, so it was cut short or its writer didn't finish"
            }
            _ => "not a Bifolio file, or one that was cut short: it doesn't end with a footer",
        }));
    };
    decode(footer, file_len)
}

/// Where the checkpoint is, if these bytes are its trailer and were written to end at `end`.
pub fn decode_trailer(trailer: &[u8; FOOTER_LEN], end: u64) -> Option<Block> {
    decode(trailer, end).ok().map(|footer| footer.directory)
}

fn decode(footer: &[u8; FOOTER_LEN], file_len: u64) -> Result<Footer> {
    let mut input = Input(footer);
    let len = u64::from_le_bytes(input.array()?);
    let checksum = u64::from_le_bytes(input.array()?);
    let columns = u32::from_le_bytes(input.array()?) as usize;
    let sealed = u64::from_le_bytes(input.array()?);
    let version = u32::from_le_bytes(input.array()?);
    if version != VERSION {
        let message =
            format!("format version {version} is unknown: this release reads version {VERSION}");
        return Err(Error::unsupported(message));
    }
    ensure!(sealed == seal(&footer[..20], file_len), "the footer fails its checksum");
    let end = file_len.saturating_sub(FOOTER_LEN as u64);
    ensure!(len <= end, "the directory is longer than the file");
    Ok(Footer { directory: Block { offset: end - len, len, checksum }, columns })
}
