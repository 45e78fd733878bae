//! The flags and the forms of argument that the commands have in common.

use bifolio::{FileReader, Filter, Location, Query, ReaderOptions};

#[derive(clap::Args)]
#[command(next_help_heading = "Storage")]
pub struct Storage {
    /// A setting for the object store, such as aws_region=eu-west-1. Keep secrets in its environment
    /// variables, where other users can't see them
    #[arg(long = "storage-option", global = true, value_name = "KEY=VALUE", value_parser = key_value)]
    pub options: Vec<(String, String)>,
    /// The most that one row may decode to
    #[arg(long, global = true, value_name = "BYTES", default_value_t = 1 << 30)]
    max_value_bytes: usize,
}

pub fn key_value(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

impl Storage {
    pub fn locate(&self, file: &str) -> bifolio::Result<Location> {
        Location::parse(file, if is_url(file) { &self.options } else { &[] })
    }

    pub fn reading(&self) -> ReaderOptions {
        ReaderOptions::default().max_value_bytes(self.max_value_bytes)
    }

    pub fn open(&self, file: &str) -> bifolio::Result<FileReader> {
        FileReader::open(self.locate(file)?, self.reading())
    }
}

pub fn is_url(file: &str) -> bool {
    file.contains("://")
}

#[derive(clap::Args)]
pub struct Selection {
    /// Only these columns or nested fields, such as id,user.city
    #[arg(long, value_delimiter = ',')]
    columns: Option<Vec<String>>,
    /// Only the rows that meet a SQL condition, such as "price > 3 AND city IN ('Oslo', 'Lima')"
    #[arg(long = "where", value_name = "SQL")]
    filter: Option<String>,
}

impl Selection {
    pub fn is_everything(&self) -> bool {
        self.columns.is_none() && self.filter.is_none()
    }

    pub fn query(&self) -> bifolio::Result<Query> {
        let query = self.columns.clone().into_iter().fold(Query::new(), Query::columns);
        let filter = self.filter.as_deref().map(str::parse::<Filter>).transpose()?;
        Ok(filter.into_iter().fold(query, Query::filter))
    }
}
