//! `bifolio verify`.

use std::io::Write;

use crate::Storage;
use crate::display::printable;

/// Check every byte and value of a file, and list the columns and rows that are damaged
#[derive(clap::Args)]
pub struct Verify {
    file: String,
}

impl Verify {
    pub fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let (name, file) = (storage.locate(&self.file)?, storage.open(&self.file)?);
        let (damage, mut out) = (file.verify()?, std::io::stdout().lock());
        if damage.is_empty() {
            let summary = format!("{name} is sound: {} rows", file.num_rows());
            return Ok(writeln!(out, "{}", printable(&summary))?);
        }
        // The exit status has to tell of the damage even if nobody reads the list to its end.
        _ = damage.iter().try_for_each(|each| writeln!(out, "{}", printable(&each.to_string())));
        anyhow::bail!("{name} is damaged; the columns and rows that aren't listed can be read")
    }
}
