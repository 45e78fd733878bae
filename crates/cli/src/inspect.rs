//! `bifolio inspect`.

use std::io::Write;

use bifolio::LeafLayout;

use crate::Storage;
use crate::display::{size, table};

/// Show how each column of a file is stored
#[derive(clap::Args)]
pub struct Inspect {
    file: String,
}

impl Inspect {
    pub fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let file = storage.open(&self.file)?;
        let (leaves, columns) = (file.layout()?, file.schema()?.fields().len());
        let decoded = leaves.iter().map(|leaf| leaf.decoded_bytes).fold(0, u64::saturating_add);
        let row = |leaf: &LeafLayout| {
            vec![
                leaf.path.clone(),
                leaf.data_type.to_string(),
                leaf.encodings.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
                leaf.pages.to_string(),
                leaf.chunks.to_string(),
                size(leaf.decoded_bytes),
                size(leaf.bytes),
            ]
        };
        let texts = ["column", "type", "encodings"].map(|name| (name, false));
        let numbers = ["pages", "chunks", "in memory", "stored"].map(|name| (name, true));
        let mut out = std::io::stdout().lock();
        let (rows, stored, decoded) = (file.num_rows(), size(file.size()), size(decoded));
        writeln!(out, "{rows} rows, {columns} columns, {stored} stored, {decoded} in memory\n")?;
        Ok(writeln!(
            out,
            "{}",
            table(&[&texts[..], &numbers].concat(), &leaves.iter().map(row).collect::<Vec<_>>())
        )?)
    }
}
