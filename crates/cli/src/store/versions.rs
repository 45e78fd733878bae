//! The commands that keep and bring back versions, upgrade a store and repair it.

use anyhow::Result;
use bifolio_store::{StoreOptions, repair};

use super::edits::Target;
use crate::arguments::Storage;
use crate::display::{say, tell};
use crate::exit::Status;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Name a table as it is, so that no vacuum removes that; or list its tags
    Tag {
        #[command(flatten)]
        target: Target,
        /// The name to give it. Without one, its tags are listed
        tag: Option<String>,
        /// Name it as it was in this version
        #[arg(long, value_name = "VERSION", requires = "tag")]
        at: Option<String>,
        /// Remove the tag
        #[arg(long, requires = "tag", conflicts_with = "at")]
        drop: bool,
    },
    /// Give a table the rows and the columns that it had in a version or a tag
    Restore {
        #[command(flatten)]
        target: Target,
        /// A number, an exact version or a tag
        #[arg(id = "at", value_name = "VERSION")]
        version: String,
    },
    /// Move a store to format 2, which edits need and which the first release refuses
    Upgrade { store: String },
    /// Keep all that is sound of a damaged store, and set the rest aside. Nobody else may use it meanwhile
    Repair {
        store: String,
        /// Only tell what is damaged and what would be lost
        #[arg(long)]
        dry_run: bool,
    },
}

impl Command {
    pub fn run(self, storage: &Storage) -> Result<()> {
        match self {
            Self::Tag { target, tag: None, .. } => {
                let tags = storage.store_to_read(&target.store)?.tags(&target.table)?;
                tags.iter().try_for_each(|(tag, version)| say(&format!("{tag}: version {version}")))
            }
            Self::Tag { target, tag: Some(tag), drop: true, .. } => {
                Ok(storage.existing_store(&target.store)?.drop_tag(&target.table, &tag)?)
            }
            Self::Tag { target, tag: Some(tag), at: Some(version), .. } => Ok(storage
                .existing_store(&target.store)?
                .tag_as_of(&target.table, &tag, &version)?),
            Self::Tag { target, tag: Some(tag), at: None, .. } => {
                Ok(storage.existing_store(&target.store)?.tag(&target.table, &tag)?)
            }
            Self::Restore { target, version } => {
                let new = storage
                    .existing_store(&target.store)?
                    .restore(&target.table, version.as_str())?;
                tell(&format!("restored {} to {version} in version {new}", target.table));
                Ok(())
            }
            Self::Upgrade { store } => {
                let was_old = storage.existing_store(&store)?.upgrade()?;
                say(if was_old { "upgraded to format 2" } else { "it has format 2 already" })
            }
            Self::Repair { store, dry_run } => {
                let name = storage.locate(&store)?;
                let repairs = repair(name.clone(), StoreOptions::default().read_only(dry_run))?;
                repairs.iter().try_for_each(|repair| say(&repair.to_string()))?;
                match repairs.is_empty() {
                    true => say(&format!("{name} is sound")),
                    false if dry_run => {
                        Err(Status::Damaged.because(format!("{name} is damaged, and unchanged")))
                    }
                    false => say(&format!("{name} is repaired")),
                }
            }
        }
    }
}
