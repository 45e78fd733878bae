//! `bifolio inspect`.

use std::io::Write;

use anyhow::Result;
use arrow_schema::SchemaRef;
use bifolio::{FileReader, LeafLayout};
use serde_json::json;

use crate::arguments::Storage;
use crate::display::{Heading, count, size, table};
use crate::output::escaped_on_terminal;

const BAR_WIDTH: usize = 20;
const EXAMPLES: &str = "\
Examples:
  bifolio inspect trips.bfo
  bifolio inspect s3://bucket/trips.bfo --json | jq '.leaves | max_by(.bytes).path'";

/// Show how each column of a .bfo file is stored, and what one lookup reads of it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// A path or a URL
    file: String,
    /// Print one JSON object, with sizes in bytes
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let file = storage.open(&self.file)?;
        let report = Report { leaves: file.layout()?, schema: file.schema()?, file };
        let text = if self.json { format!("{:#}", report.json()) } else { report.text() };
        Ok(writeln!(escaped_on_terminal(std::io::stdout()), "{text}")?)
    }
}

struct Report {
    file: FileReader,
    schema: SchemaRef,
    leaves: Vec<LeafLayout>,
}

impl Report {
    /// A lookup reads one chunk, or all those of a row that has several. This is the mean.
    fn lookup_bytes(&self, leaf: &LeafLayout) -> u64 {
        leaf.chunk_bytes / (leaf.chunks as u64).min(self.file.num_rows()).max(1)
    }

    fn share(&self, leaf: &LeafLayout) -> f64 {
        leaf.bytes as f64 / self.file.size() as f64
    }

    /// The names of the columns that reading it reads too.
    fn leans_on(&self, leaf: &LeafLayout) -> Vec<&str> {
        let fields = leaf.leans_on.iter().filter_map(|&at| self.schema.fields().get(at));
        fields.map(|field| field.name().as_str()).collect()
    }

    fn total(&self, of: impl Fn(&LeafLayout) -> u64) -> u64 {
        self.leaves.iter().map(of).fold(0, u64::saturating_add)
    }

    fn json(&self) -> serde_json::Value {
        let leaf = |leaf: &LeafLayout| {
            json!({
                "path": leaf.path,
                "column": leaf.column,
                "type": leaf.data_type.to_string(),
                "encodings": encodings(leaf),
                "leans_on": self.leans_on(leaf),
                "pages": leaf.pages,
                "chunks": leaf.chunks,
                "bytes": leaf.bytes,
                "decoded_bytes": leaf.decoded_bytes,
                "lookup_bytes": self.lookup_bytes(leaf),
                "share": self.share(leaf),
            })
        };
        json!({
            "rows": self.file.num_rows(),
            "columns": self.schema.fields().len(),
            "bytes": self.file.size(),
            "decoded_bytes": self.total(|leaf| leaf.decoded_bytes),
            "lookup_bytes": self.total(|leaf| self.lookup_bytes(leaf)),
            "leaves": self.leaves.iter().map(leaf).collect::<Vec<_>>(),
        })
    }

    fn text(&self) -> String {
        let row = |leaf: &LeafLayout| {
            vec![
                leaf.path.clone(),
                leaf.data_type.to_string(),
                encodings(leaf).join(", "),
                self.leans_on(leaf).join(", "),
                leaf.pages.to_string(),
                leaf.chunks.to_string(),
                size(self.lookup_bytes(leaf)),
                size(leaf.decoded_bytes),
                size(leaf.bytes),
                format!("{:3.0}% {}", 100.0 * self.share(leaf), bar(self.share(leaf))),
            ]
        };
        let texts = ["column", "type", "encodings", "leans on"]
            .map(|name| Heading { name, is_numeric: false });
        let numbers = ["pages", "chunks", "lookup", "in memory", "stored"]
            .map(|name| Heading { name, is_numeric: true });
        let headings =
            [&texts[..], &numbers, &[Heading { name: "share", is_numeric: false }]].concat();
        format!(
            "{}, {}, {} stored, {} in memory; a lookup of a whole row reads about {}\n\n{}",
            count(self.file.num_rows(), "row"),
            count(self.schema.fields().len() as u64, "column"),
            size(self.file.size()),
            size(self.total(|leaf| leaf.decoded_bytes)),
            size(self.total(|leaf| self.lookup_bytes(leaf))),
            table(&headings, &self.leaves.iter().map(row).collect::<Vec<_>>()),
        )
    }
}

fn encodings(leaf: &LeafLayout) -> Vec<String> {
    leaf.encodings.iter().map(ToString::to_string).collect()
}

fn bar(share: f64) -> String {
    let eighths = (share.min(1.0) * (8 * BAR_WIDTH) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
