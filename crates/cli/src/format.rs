//! The formats and the compressions, by a file's name and by its first bytes.

use std::path::Path;

use anyhow::{Result, bail};

use crate::arguments::is_url;

/// How many bytes tell a format.
pub const MAGIC_LEN: usize = 6;

/// How the Parquet files that this program writes name their writer.
pub const PARQUET_WRITER: &str = "bifolio";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Bfo,
    Csv,
    Tsv,
    Jsonl,
    Json,
    Parquet,
    Arrow,
    Arrows,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Compression {
    Gzip,
    Zstd,
}

/// What the endings of a path or a URL stand for, as in `trips.csv.gz`.
pub struct Endings {
    pub format: Option<Format>,
    pub compression: Option<Compression>,
}

pub fn by_name(name: &str) -> Endings {
    let name = if is_url(name) { name.split('?').next().unwrap_or(name) } else { name };
    let name = name.to_ascii_lowercase();
    let (name, compression) = match name.rsplit_once('.') {
        Some((stem, "gz" | "gzip")) => (stem, Some(Compression::Gzip)),
        Some((stem, "zst" | "zstd")) => (stem, Some(Compression::Zstd)),
        _ => (name.as_str(), None),
    };
    let format = match Path::new(name).extension().and_then(|ending| ending.to_str()) {
        Some("bfo") => Format::Bfo,
        Some("csv") => Format::Csv,
        Some("tsv" | "tab") => Format::Tsv,
        Some("jsonl" | "ndjson") => Format::Jsonl,
        Some("json") => Format::Json,
        Some("parquet" | "pq") => Format::Parquet,
        Some("arrow" | "feather" | "ipc") => Format::Arrow,
        Some("arrows") => Format::Arrows,
        _ => return Endings { format: None, compression },
    };
    Endings { format: Some(format), compression }
}

impl Format {
    /// `None` for what may be text.
    pub fn by_content(start: &[u8]) -> Result<Option<Self>> {
        Ok(Some(match start {
            [b'B', b'F', b'O', 0x89, ..] => Self::Bfo,
            // Not so a header with a column named PAR1.
            [b'P', b'A', b'R', b'1', ..b'\t' | 0x0E..b' ', ..] => Self::Parquet,
            b"ARROW1" => Self::Arrow,
            [0xFF, 0xFF, 0xFF, 0xFF, ..] => Self::Arrows,
            [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                bail!("it is a workbook or a ZIP archive; save it as CSV, or unpack it")
            }
            [0xFD, b'7', b'z', b'X', b'Z', ..] | [b'B', b'Z', b'h', _, b'1', b'A'] => {
                bail!("only gzip and zstd are unpacked; send it through xzcat or bzcat")
            }
            _ => return Ok(None),
        }))
    }

    pub fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Jsonl | Self::Json)
    }
}

impl Compression {
    pub fn by_content(start: &[u8]) -> Option<Self> {
        match start {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            // The second is a frame to skip, with which pzstd starts.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            _ => None,
        }
    }
}
