//! `bifolio verify`.

use anyhow::Result;
use bifolio::{Dataset, ErrorKind, FileReader, ReaderOptions};

use crate::arguments::Storage;
use crate::display::{count, say};
use crate::exit::Status;

/// Check every byte and value of a file or of many, and list the columns and rows that are damaged
#[derive(clap::Args)]
#[command(after_help = "Example:\n  bifolio verify trips.bfo && rm trips.csv")]
pub struct Verify {
    /// A file, a folder or a quoted glob, by its path or its URL
    file: String,
}

impl Verify {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let name = storage.locate(&self.file)?;
        if let Some(dataset) = storage.dataset(&self.file)? {
            return verify_shards(&name.to_string(), &dataset, &storage.reading());
        }
        let file = storage.open(&self.file).map_err(|error| match error.kind() {
            ErrorKind::Corrupt => Status::Damaged
                .because(format!("{error}; if it has checkpoints, `bifolio recover` finds them")),
            _ => error.into(),
        })?;
        let damage = file.verify()?;
        if damage.is_empty() {
            return say(&format!("{name} is sound: {} rows", file.num_rows()));
        }
        damage.iter().try_for_each(|each| say(&each.to_string()))?;
        let advice = "the columns and rows that aren't listed can be read, \
                      and `bifolio recover` writes them out";
        Err(Status::Damaged.because(format!("{name} is damaged; {advice}")))
    }
}

/// Goes on past a shard that is damaged, so that one run lists them all.
fn verify_shards(name: &str, dataset: &Dataset, options: &ReaderOptions) -> Result<()> {
    let mut damaged = 0;
    for location in dataset.files() {
        let verified =
            FileReader::open(location.clone(), options.clone()).and_then(|file| file.verify());
        let lines = match verified {
            Ok(damage) => Vec::from_iter(damage.iter().map(|each| format!("{location}: {each}"))),
            Err(error) if error.kind() == ErrorKind::Corrupt => vec![error.to_string()],
            Err(error) => return Err(error.into()),
        };
        damaged += u64::from(!lines.is_empty());
        lines.iter().try_for_each(|line| say(line))?;
    }
    let files = count(dataset.files().len() as u64, "file");
    if damaged > 0 {
        return Err(
            Status::Damaged.because(format!("{name} has damage in {damaged} of its {files}"))
        );
    }
    // Files that are sound may still have schemas that can't be read as one.
    dataset.schema()?;
    say(&format!("{name} is sound: {} rows in {files}", dataset.num_rows()?))
}
