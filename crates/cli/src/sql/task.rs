//! What the commands for materialized tables ask of the engine.

use std::time::SystemTime;

use bifolio_store::{Config, Definition, Trigger};

use crate::store::Chosen;

#[cfg_attr(not(feature = "sql"), allow(dead_code))]
pub enum Task<'a> {
    Define(&'a str, Definition),
    SetConfig(&'a str, Config),
    Refresh(Option<SystemTime>),
    Backfill(&'a str, Chosen, Trigger),
    CatchUp(&'a str),
}
