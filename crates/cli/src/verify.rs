//! `bifolio verify`.

use crate::arguments::Storage;
use crate::display::say;
use crate::exit::Status;

/// Check every byte and value of a file, and list the columns and rows that are damaged
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bifolio verify trips.bfo && rm trips.csv")]
pub struct Verify {
    /// A path or a URL
    file: String,
}

impl Verify {
    pub fn run(self, storage: &Storage) -> anyhow::Result<()> {
        let name = storage.locate(&self.file)?;
        let file = storage.open(&self.file)?;
        let damage = file.verify()?;
        if damage.is_empty() {
            return say(&format!("{name} is sound: {} rows", file.num_rows()));
        }
        damage.iter().try_for_each(|each| say(&each.to_string()))?;
        let advice = "the columns and rows that aren't listed can be read";
        Err(Status::Damaged.because(format!("{name} is damaged; {advice}")))
    }
}
