//! Takes the place of the engine in a build without DataFusion, so that its commands can say what is missing.

use std::time::SystemTime;

use anyhow::Result;
use bifolio_store::{Config, Definition, Partitions, Trigger};

use super::Sql;
use crate::arguments::Storage;
use crate::exit::Status;

pub enum Engine {}

fn missing() -> anyhow::Error {
    Status::Unsupported.because("this build has no SQL: install it again with `--features sql`")
}

impl Engine {
    pub fn new(_: &Storage, _: &str) -> Result<Self> {
        Err(missing())
    }

    pub fn define(&self, _: &str, _: Definition) -> Result<()> {
        match *self {}
    }

    pub fn set_config(&self, _: &str, _: Config) -> Result<()> {
        match *self {}
    }

    pub fn refresh(&self, _: SystemTime) -> Result<Vec<(String, Result<String>)>> {
        match *self {}
    }

    pub fn backfill(&self, _: &str, _: Partitions, _: Trigger) -> Result<String> {
        match *self {}
    }

    pub fn catch_up(&self, _: &str, _: Trigger) -> Result<String> {
        match *self {}
    }
}

pub fn query(_: &Storage, _: &Sql) -> Result<()> {
    Err(missing())
}
