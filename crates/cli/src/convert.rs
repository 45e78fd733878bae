//! `bifolio convert`.

use std::fs::File;
use std::path::Path;

use anyhow::{Context, Result, bail};
use arrow_schema::SchemaRef;
use bifolio::{FileWriter, Profile, Query, WriterOptions};

use crate::Storage;
use crate::display::{printable, size};
use crate::formats::{Batches, Foreign};

/// Convert between .bfo, .csv, .parquet and Arrow IPC (.arrow, .arrows), going by the files' names
#[derive(clap::Args)]
pub struct Convert {
    input: String,
    output: String,
    /// For a .bfo output: balanced, or compact for a smaller file that is slower to read
    #[arg(long, default_value = "balanced")]
    profile: Profile,
    /// Replace the output if it exists
    #[arg(long)]
    force: bool,
}

impl Convert {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let to = Foreign::of(&self.output)?;
        let (input, output) = (storage.locate(&self.input)?, storage.locate(&self.output)?);
        if !self.force && self.output_exists(storage)? {
            bail!("{output} exists; pass --force to replace it");
        }
        let (before, schema, batches) = read_input(storage, &self.input)?;
        let after = match to {
            None => {
                let mut writer = FileWriter::create(
                    output.clone(),
                    schema,
                    WriterOptions::default().profile(self.profile),
                )?;
                for batch in batches {
                    writer.write(&batch?)?;
                }
                writer.finish()?;
                storage.open(&self.output)?.size()
            }
            Some(format) => write_foreign(format, Path::new(&self.output), schema, batches)
                .with_context(|| format!("{output} was not written"))?,
        };
        eprintln!(
            "{}",
            printable(&format!("{input} ({}) -> {output} ({})", size(before), size(after)))
        );
        Ok(())
    }

    fn output_exists(&self, storage: &Storage) -> Result<bool> {
        if !crate::is_url(&self.output) {
            return Ok(Path::new(&self.output).try_exists()?);
        }
        match storage.open(&self.output) {
            Err(error) if error.io_kind() == Some(std::io::ErrorKind::NotFound) => Ok(false),
            Err(error) if error.io_kind().is_some() => {
                Err(error).context("can't tell whether the output exists; --force skips asking")
            }
            _ => Ok(true),
        }
    }
}

/// The size, the schema and the rows of a file of any format.
pub fn read_input(storage: &Storage, name: &str) -> Result<(u64, SchemaRef, Batches)> {
    if let Some(format) = Foreign::of(name)? {
        return read_foreign(format, name.into()).context(name.to_owned());
    }
    let file = storage.open(name)?;
    let batches = file.scan(Query::new())?;
    Ok((file.size(), batches.schema(), Box::new(batches.map(|batch| Ok(batch?)))))
}

fn read_foreign(format: Foreign, path: String) -> Result<(u64, SchemaRef, Batches)> {
    let file = File::open(&path)?;
    let (size, (schema, batches)) = (file.metadata()?.len(), format.read(file)?);
    Ok((size, schema, Box::new(batches.map(move |batch| batch.context(path.clone())))))
}

/// Like a .bfo file, it appears whole or not at all. Returns its size.
fn write_foreign(format: Foreign, path: &Path, schema: SchemaRef, batches: Batches) -> Result<u64> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().context("it has no folder")?;
    let file = tempfile::Builder::new()
        .prefix(".bifolio-")
        .make_in(folder, |path| File::create_new(path))?;
    format.write(file.as_file(), schema, batches)?;
    file.as_file().sync_all()?;
    Ok(file.persist(path)?.metadata()?.len())
}
