//! Entropy coding by pco: a header, a chunk's metadata and one page, in its wrapped format.

use pco::errors::PcoError;
use pco::metadata::DeltaEncoding;
use pco::wrapped::{FileCompressor, FileDecompressor};
use pco::{ChunkConfig, DeltaSpec, FULL_BATCH_N, ModeSpec};

use super::word::Word;
use crate::error::ensure;
use crate::wire::Input;
use crate::{Error, Result};

/// Below this, the tables cost more than they can save.
pub const MIN_BYTES: usize = 128;

/// The header: the major and minor version of pco's format. Ours allows this one alone.
const FORMAT_VERSION: [u8; 2] = [4, 1];

/// Returns `None` if the linked pco writes another format, which earlier releases couldn't read.
pub fn compress<W: Word>(values: &[W], with_delta: bool) -> Option<Vec<u8>> {
    let delta = if with_delta { DeltaSpec::TryConsecutive(1) } else { DeltaSpec::NoOp };
    let config = ChunkConfig::default()
        .with_compression_level(6)
        .with_mode_spec(ModeSpec::Classic)
        .with_delta_spec(delta);
    let file = FileCompressor::default();
    let header = file.write_header(Vec::new()).ok()?;
    if header != FORMAT_VERSION {
        return None;
    }
    let mut chunk = file.chunk_compressor(values, &config).ok()?;
    let out = chunk.write_meta(header).ok()?;
    chunk.write_page(0, out).ok()
}

pub struct Pco<'a> {
    coded: &'a [u8],
    len: usize,
}

impl<'a> Pco<'a> {
    pub fn read(input: &mut Input<'a>, len: usize) -> Result<Self> {
        let size = input.count(input.0.len())?;
        let coded = input.take(size)?;
        let version = Input(coded).array()?;
        let [major, minor] = version;
        if version > FORMAT_VERSION {
            let message = format!("pco's format {major}.{minor} needs a newer release");
            return Err(Error::unsupported(message));
        }
        ensure!(version == FORMAT_VERSION, "pco: no writer has used format {major}.{minor}");
        Ok(Self { coded, len })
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ErrorKind;
    use crate::wire::put_varint;

    fn decode(coded: &[u8], len: usize) -> Result<Vec<u32>> {
        let mut stored = Vec::new();
        put_varint(&mut stored, coded.len() as u64);
        stored.extend(coded);
        Pco::read(&mut Input(&stored), len)?.decode_through(len)
    }

    #[test]
    fn only_format_4_1_is_written_and_read() {
        let values: Vec<u32> = (0..1000).map(|i| i * i % 97).collect();
        let mut coded = compress(&values, false).unwrap();
        assert_eq!(coded[..2], [4, 1]);
        assert_eq!(decode(&coded, values.len()).unwrap(), values);

        let others = [
            ([4, 2], ErrorKind::Unsupported, "format 4.2"),
            ([5, 0], ErrorKind::Unsupported, "format 5.0"),
            ([4, 0], ErrorKind::Corrupt, "format 4.0"),
        ];
        for (version, kind, words) in others {
            coded[..2].copy_from_slice(&version);
            let error = decode(&coded, values.len()).unwrap_err();
            assert_eq!(error.kind(), kind);
            assert!(error.to_string().contains(words), "{error}");
        }
    }
}
