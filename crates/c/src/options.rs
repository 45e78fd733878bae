//! Options, which C passes as `key=value` so that a release can add some without a new function.

use std::fmt::Display;
use std::str::FromStr;

use bifolio::{Location, Query, ReaderOptions, WriterOptions};

use crate::error::{Error, Result};

type Pairs<'a> = Vec<(&'a str, &'a str)>;

pub fn for_reading(path: &str, options: &[&str]) -> Result<(Location, ReaderOptions)> {
    let (location, pairs) = locate(path, options)?;
    let mut reading = ReaderOptions::default();
    for (key, value) in pairs {
        reading = match key {
            "threads" => reading.threads(parse(key, value)?),
            "memory_budget" => reading.memory_budget(parse(key, value)?),
            "max_value_bytes" => reading.max_value_bytes(parse(key, value)?),
            _ => return Err(unknown(key, "threads, memory_budget, max_value_bytes and storage.*")),
        };
    }
    Ok((location, reading))
}

pub fn for_writing(path: &str, options: &[&str]) -> Result<(Location, WriterOptions)> {
    let (location, pairs) = locate(path, options)?;
    let mut writing = WriterOptions::default();
    let mut indexed = Vec::new();
    for (key, value) in pairs {
        match key {
            "threads" => writing = writing.threads(parse(key, value)?),
            "memory_budget" => writing = writing.memory_budget(parse(key, value)?),
            "profile" => writing = writing.profile(parse(key, value)?),
            "compatibility" => writing = writing.compatibility(parse(key, value)?),
            "index" => indexed.push(value),
            _ => {
                return Err(unknown(
                    key,
                    "threads, memory_budget, profile, compatibility, index and storage.*",
                ));
            }
        }
    }
    Ok((location, writing.index(indexed)))
}

pub fn for_query(mut query: Query, options: &[&str]) -> Result<Query> {
    for (key, value) in pairs(options)? {
        query = match key {
            "limit" => query.limit(parse(key, value)?),
            "batch_size" => query.batch_size(parse(key, value)?),
            _ => return Err(unknown(key, "limit and batch_size")),
        };
    }
    Ok(query)
}

fn pairs<'a>(options: &[&'a str]) -> Result<Pairs<'a>> {
    let split = |(position, option): (usize, &&'a str)| {
        // Its text may be a secret, so the message leaves that out.
        let malformed = || Error::invalid(format!("options[{position}] must be key=value"));
        option.split_once('=').ok_or_else(malformed)
    };
    options.iter().enumerate().map(split).collect()
}

/// The place that the path and the storage options name, and the other options.
fn locate<'a>(path: &str, options: &[&'a str]) -> Result<(Location, Pairs<'a>)> {
    let mut storage = Vec::new();
    let mut others = Vec::new();
    for (key, value) in pairs(options)? {
        match key.strip_prefix("storage.") {
            Some(key) => storage.push((key.to_owned(), value.to_owned())),
            None => others.push((key, value)),
        }
    }
    Ok((Location::parse(path, &storage)?, others))
}

fn parse<T: FromStr<Err: Display>>(key: &str, value: &str) -> Result<T> {
    let invalid = |error| Error::invalid(format!("option {key} can't be {value:?}: {error}"));
    value.parse().map_err(invalid)
}

fn unknown(key: &str, known: &str) -> Error {
    Error::invalid(format!("there is no option {key:?}: there are {known}"))
}
