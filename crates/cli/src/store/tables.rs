//! `bifolio store create` and `defaults`.

use anyhow::Result;
use bifolio_store::{Defaults, StoreOptions, TableOptions};

use super::configs::ConfigFlags;
use super::partitions::{Columns, describe};
use crate::arguments::Storage;
use crate::display::say;

/// Create a table with partition columns, or change which of those are required
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  bifolio store create events clicks --partition-by region,at:day --required region"
)]
pub struct Create {
    /// A folder or a URL
    store: String,
    table: String,
    /// Give each of its files a key index for these columns
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    index: Vec<String>,
    #[command(flatten)]
    columns: Columns,
}

impl Create {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let options = self
            .columns
            .declared()?
            .into_iter()
            .fold(TableOptions::default().index(self.index), TableOptions::partition_by);
        Ok(storage
            .store(&self.store, StoreOptions::default())?
            .create_table(&self.table, options)?)
    }
}

/// Show or set the partition columns and the configs that new tables get
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  bifolio store defaults events --partition-by day --schedule @hourly"
)]
pub struct SetDefaults {
    /// A folder or a URL
    store: String,
    /// Start from no defaults
    #[arg(long)]
    clear: bool,
    #[command(flatten)]
    columns: Columns,
    #[command(flatten)]
    config: ConfigFlags,
}

impl SetDefaults {
    pub fn run(self, storage: &Storage) -> Result<()> {
        let columns = self.columns.declared()?;
        let config = self.config.config()?;
        let is_change = self.clear || columns.is_some() || config.is_some();
        let store = storage.store(&self.store, StoreOptions::default().read_only(!is_change))?;
        let mut defaults = if self.clear { Defaults::default() } else { store.defaults()? };
        defaults.partition_by = columns.unwrap_or(defaults.partition_by);
        defaults.configs.retain(|own| config.as_ref().is_none_or(|new| new.name() != own.name()));
        defaults.configs.extend(config);
        if is_change {
            store.set_defaults(&defaults)?;
        }
        say(&describe(&defaults.partition_by))?;
        defaults
            .configs
            .iter()
            .try_for_each(|config| say(&format!("config {}: {config}", config.name())))
    }
}
