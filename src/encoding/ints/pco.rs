//! Entropy coding by pco: a header, a chunk's metadata and one page, in its wrapped format.

use pco::errors::PcoError;
use pco::metadata::DeltaEncoding;
use pco::wrapped::{FileCompressor, FileDecompressor};
use pco::{ChunkConfig, DeltaSpec, FULL_BATCH_N, ModeSpec};

use super::{Estimate, Word};
use crate::error::ensure;
use crate::wire::Input;
use crate::{Error, Result};

/// Below this, the tables cost more than they can save.
pub const MIN_BYTES: usize = 128;

pub fn compress<W: Word>(values: &[W], estimate: Estimate) -> Option<Vec<u8>> {
    let delta =
        if estimate.prefers_delta() { DeltaSpec::TryConsecutive(1) } else { DeltaSpec::NoOp };
    let config = ChunkConfig::default()
        .with_compression_level(6)
        .with_mode_spec(ModeSpec::Classic)
        .with_delta_spec(delta);
    let file = FileCompressor::default();
    let mut chunk = file.chunk_compressor(values, &config).ok()?;
    let out = chunk.write_meta(file.write_header(Vec::new()).ok()?).ok()?;
    chunk.write_page(0, out).ok()
}

pub struct Pco<'a> {
    coded: &'a [u8],
    len: usize,
}

impl<'a> Pco<'a> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let size = input.count(input.0.len())?;
        Ok(Self { coded: input.take(size)?, len })
    }

    /// At least the first `end` values.
    pub fn decode_through<W: Word>(&self, end: usize) -> Result<Vec<W>> {
        let damaged = |error: PcoError| Error::corrupt(format!("pco: {error}"));
        let (file, rest) = FileDecompressor::new(self.coded).map_err(damaged)?;
        // Other modes, and lookback, would allocate what the metadata claims.
        ensure!(rest.first().is_some_and(|mode| mode & 0xF == 0), "pco: not the classic mode");
        let (mut chunk, rest) = file.chunk_decompressor::<W, _>(rest).map_err(damaged)?;
        let delta = &chunk.meta().delta_encoding;
        ensure!(
            matches!(delta, DeltaEncoding::NoOp | DeltaEncoding::Consecutive { .. }),
            "pco: an unknown kind of delta"
        );
        let mut words = vec![W::default(); end.next_multiple_of(FULL_BATCH_N).min(self.len)];
        let mut page = chunk.page_decompressor(rest, self.len).map_err(damaged)?;
        let progress = page.read(&mut words).map_err(damaged)?;
        ensure!(progress.n_processed == words.len(), "pco: too few values");
        Ok(words)
    }
}
