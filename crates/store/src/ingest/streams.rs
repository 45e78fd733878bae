//! Checks the schema of an append, and remembers those that need no check.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arrow_schema::{Fields, Schema, SchemaRef};
use twox_hash::XxHash3_128;

use crate::commit::widened;
use crate::files::Catalog;
use crate::partition::{Point, encode_key};
use crate::rows::{Contents, Schemas};
use crate::{Result, lock};

const MOST_STREAMS: usize = 4096;

/// A table and one schema of its rows.
pub struct Stream {
    pub table: String,
    /// Without metadata, which often differs from batch to batch.
    pub schema: SchemaRef,
    /// What the table has to hold for them.
    pub contents: Contents,
    /// The keys of its partitions start with this.
    pub key: String,
    /// Whether the table as it is committed holds that. Its schema then does for good.
    pub is_admitted: AtomicBool,
}

impl Stream {
    /// The key of the blocks of one partition.
    pub fn key_in(&self, partition: &[Point]) -> String {
        match partition {
            [] => self.key.clone(),
            _ => format!("{}{:032x}", self.key, XxHash3_128::oneshot(&encode_key(partition))),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
struct StreamName {
    table: String,
    fields: Fields,
}

#[derive(Default)]
pub struct Streams(Mutex<HashMap<StreamName, Arc<Stream>>>);

impl Streams {
    /// Fails for a schema that conflicts with the table's, as far as this process knows that.
    pub fn get(&self, catalog: &Catalog, table: &str, mut new: Contents) -> Result<Arc<Stream>> {
        let name = StreamName { table: table.into(), fields: new.schema.fields().clone() };
        let known = lock(&self.0).get(&name).cloned();
        let admitted = known.filter(|stream| stream.is_admitted.load(Ordering::Relaxed));
        if let Some(stream) = admitted.filter(|stream| stream.contents.is_like(&new)) {
            let null_columns = &stream.contents.null_columns;
            if null_columns.is_subset(&new.null_columns) {
                return Ok(stream);
            }
            // So that rows with nulls now here and now there soon need no more checks.
            new.null_columns.retain(|name| null_columns.contains(name));
        }
        let known = catalog.versions.known();
        let wider = match widened(catalog, &known, table, &new) {
            // Another process may have created it with partitions of its own.
            Err(_) if !known.tables.contains_key(table) => {
                widened(catalog, &*catalog.versions.latest()?, table, &new)
            }
            wider => wider,
        };
        let is_admitted = wider?.is_none();
        let bare = Arc::new(Schema::new(new.schema.fields().clone()));
        let identity = [&Schemas::encode(&bare)?, table.as_bytes()].concat();
        let stream = Arc::new(Stream {
            table: table.into(),
            schema: bare,
            contents: new,
            key: format!("{:032x}", XxHash3_128::oneshot(&identity)),
            is_admitted: is_admitted.into(),
        });
        let mut streams = lock(&self.0);
        if streams.len() >= MOST_STREAMS {
            streams.clear();
        }
        streams.insert(name, stream.clone());
        Ok(stream)
    }

    /// For a replace, after which their categories may have to be checked anew.
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}
