//! `bifolio inspect`.

use std::io::Write;

use anyhow::Result;
use arrow_schema::SchemaRef;
use bifolio::{Dataset, FileReader, LeafLayout};
use indexmap::IndexMap;
use itertools::Itertools;
use serde_json::json;

use crate::arguments::Storage;
use crate::display::{Heading, count, size, table};
use crate::output::escaped_on_terminal;

const BAR_WIDTH: usize = 20;
const EXAMPLES: &str = "\
Examples:
  bifolio inspect trips.bfo
  bifolio inspect s3://bucket/trips.bfo --json | jq '.leaves | max_by(.bytes).path'";

/// Show how each column of a .bfo file or of many is stored, and what one lookup reads of it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    /// A file, a folder or a quoted glob, by its path or its URL
    file: String,
    /// Print one JSON object, with sizes in bytes
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let report = match storage.dataset(&self.file)? {
            Some(dataset) => Report::of_dataset(&dataset)?,
            None => Report::of_file(&storage.open(&self.file)?)?,
        };
        let text = if self.json { format!("{:#}", report.json()) } else { report.text() };
        Ok(writeln!(escaped_on_terminal(std::io::stdout()), "{text}")?)
    }
}

struct Report {
    /// `None` for a file by itself.
    files: Option<u64>,
    rows: u64,
    bytes: u64,
    schema: SchemaRef,
    leaves: Vec<LeafLayout>,
}

impl Report {
    fn of_file(file: &FileReader) -> Result<Self> {
        Ok(Self {
            files: None,
            rows: file.num_rows(),
            bytes: file.size(),
            leaves: file.layout()?,
            schema: file.schema()?,
        })
    }

    /// Adds up the leaves that have one path and one type.
    fn of_dataset(dataset: &Dataset) -> Result<Self> {
        let schema = dataset.schema()?;
        let mut bytes = 0;
        let mut leaves = IndexMap::<_, LeafLayout>::new();
        for shard in dataset.shards() {
            let own = Self::of_file(&dataset.open_shard(shard)?)?;
            bytes += own.bytes;
            let position = |at: usize| schema.index_of(own.schema.fields().get(at)?.name()).ok();
            for mut leaf in own.leaves {
                leaf.column = position(leaf.column).unwrap_or(leaf.column);
                leaf.leans_on = leaf.leans_on.iter().copied().filter_map(position).collect();
                let key = (leaf.column, leaf.path.clone(), leaf.data_type.clone());
                leaves.entry(key).and_modify(|total| add(total, &leaf)).or_insert(leaf);
            }
        }
        leaves.sort_by_key(|_, leaf| leaf.column);
        let files = Some(dataset.shards().len() as u64);
        Ok(Self {
            files,
            rows: dataset.num_rows()?,
            bytes,
            schema,
            leaves: leaves.into_values().collect(),
        })
    }

    /// A lookup reads one chunk, or all those of a row that has several. This is the mean.
    fn lookup_bytes(&self, leaf: &LeafLayout) -> u64 {
        leaf.chunk_bytes / (leaf.chunks as u64).min(self.rows).max(1)
    }

    fn share(&self, leaf: &LeafLayout) -> f64 {
        leaf.bytes as f64 / self.bytes as f64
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
            "index_bytes": leaf.index_bytes,
                "bytes": leaf.bytes,
                "decoded_bytes": leaf.decoded_bytes,
                "lookup_bytes": self.lookup_bytes(leaf),
                "share": self.share(leaf),
            })
        };
        json!({
            "files": self.files.unwrap_or(1),
            "rows": self.rows,
            "columns": self.schema.fields().len(),
            "bytes": self.bytes,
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
        let files = self.files.map_or(String::new(), |files| count(files, "file") + ", ");
        let index = |leaf: &LeafLayout| {
            Some(format!("\n{:?} has a key index of {}", leaf.path, size(leaf.index_bytes?)))
        };
        let indexes = String::from_iter(self.leaves.iter().filter_map(index));
        let headings =
            [&texts[..], &numbers, &[Heading { name: "share", is_numeric: false }]].concat();
        format!(
            "{files}{}, {}, {} stored, {} in memory; a lookup of a whole row reads about {}\n\n{}{indexes}",
            count(self.rows, "row"),
            count(self.schema.fields().len() as u64, "column"),
            size(self.bytes),
            size(self.total(|leaf| leaf.decoded_bytes)),
            size(self.total(|leaf| self.lookup_bytes(leaf))),
            table(&headings, &self.leaves.iter().map(row).collect::<Vec<_>>()),
        )
    }
}

fn add(total: &mut LeafLayout, leaf: &LeafLayout) {
    total.encodings =
        total.encodings.iter().chain(&leaf.encodings).copied().unique_by(|&it| it as u8).collect();
    total.leans_on = total.leans_on.iter().chain(&leaf.leans_on).copied().unique().collect();
    total.pages += leaf.pages;
    total.chunks += leaf.chunks;
    total.bytes += leaf.bytes;
    total.index_bytes =
        total.index_bytes.into_iter().chain(leaf.index_bytes).reduce(u64::saturating_add);
    total.chunk_bytes += leaf.chunk_bytes;
    total.decoded_bytes = total.decoded_bytes.saturating_add(leaf.decoded_bytes);
}

fn encodings(leaf: &LeafLayout) -> Vec<String> {
    leaf.encodings.iter().map(ToString::to_string).collect()
}

fn bar(share: f64) -> String {
    let eighths = (share.min(1.0) * (8 * BAR_WIDTH) as f64).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
