//! Takes the place of the engine in a build without DataFusion, so that its commands can say what is missing.

use anyhow::Result;

use super::{Sql, Task};
use crate::arguments::Storage;
use crate::exit::Status;

fn missing() -> anyhow::Error {
    Status::Unsupported.because("this build has no SQL: install it again with `--features sql`")
}

pub fn materialize(_: &Storage, _: &str, _: Task) -> Result<()> {
    Err(missing())
}

pub fn query(_: &Storage, _: &Sql) -> Result<()> {
    Err(missing())
}
