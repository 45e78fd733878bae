//! Checks the schema of an append, and remembers those that need no check.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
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
    /// A version in which the table holds that, or 0. It then does until the next barrier.
    pub admitted_in: AtomicU64,
}

impl Stream {
    /// The key of the blocks of one partition, whose columns have that naming.
    pub fn key_in(&self, partition: &[Point], naming: u32) -> String {
        let mut key = self.key.clone();
        if !partition.is_empty() {
            key += &format!("{:032x}", XxHash3_128::oneshot(&encode_key(partition)));
        }
        if naming > 0 {
            key += &format!("-{naming}");
        }
        key
    }

    /// Whether it has been admitted, and not before that version.
    pub fn is_admitted_since(&self, version: u64) -> bool {
        self.admitted_in.load(Ordering::Relaxed) >= version.max(1)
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
        let admitted = known.filter(|it| it.is_admitted_since(catalog.versions.known().barrier));
        if let Some(stream) = admitted.filter(|stream| stream.contents.is_like(&new)) {
            let null_columns = &stream.contents.null_columns;
            if null_columns.is_subset(&new.null_columns) {
                return Ok(stream);
            }
            // So that rows with nulls now here and now there soon need no more checks.
            new.null_columns.retain(|name| null_columns.contains(name));
        }
        let mut manifest = catalog.versions.known();
        let mut wider = widened(catalog, &manifest, table, &new);
        if wider.is_err() {
            // Another process may have created the table with partitions of its own, or changed its columns.
            manifest = catalog.versions.latest()?;
            wider = widened(catalog, &manifest, table, &new);
        }
        let admitted_in = if wider?.is_none() { manifest.version } else { 0 };
        let bare = Arc::new(Schema::new(new.schema.fields().clone()));
        let identity = [&Schemas::encode(&bare)?, table.as_bytes()].concat();
        let stream = Arc::new(Stream {
            table: table.into(),
            schema: bare,
            contents: new,
            key: format!("{:032x}", XxHash3_128::oneshot(&identity)),
            admitted_in: admitted_in.into(),
        });
        let mut streams = lock(&self.0);
        if streams.len() >= MOST_STREAMS {
            streams.clear();
        }
        streams.insert(name, stream.clone());
        Ok(stream)
    }

    /// For a replace, after which their categories may have to be checked anew. Format 1 has no barrier for that.
    pub fn forget(&self) {
        lock(&self.0).clear();
    }
}
