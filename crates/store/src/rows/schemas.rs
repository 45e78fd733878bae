//! Schemas in their stored form: a .bfo file without rows, which gives every type back exactly.

use std::collections::HashMap;
use std::sync::Mutex;

use arrow_schema::SchemaRef;
use bifolio::{FileReader, FileWriter, ReaderOptions, WriterOptions};
use bytes::Bytes;

use crate::{Result, lock};

const MOST_CACHED_BYTES: usize = 1 << 20;

/// Those that were decoded lately.
#[derive(Default)]
pub struct Schemas(Mutex<Cache>);

#[derive(Default)]
struct Cache {
    schemas: HashMap<Bytes, SchemaRef>,
    stored_bytes: usize,
}

impl Schemas {
    pub fn encode(schema: &SchemaRef) -> Result<Bytes> {
        let writer = FileWriter::try_new(Vec::new(), schema.clone(), WriterOptions::default())?;
        Ok(writer.finish()?.into_boxed_slice().into())
    }

    pub fn decode(&self, stored: &Bytes) -> Result<SchemaRef> {
        if let Some(schema) = lock(&self.0).schemas.get(stored) {
            return Ok(schema.clone());
        }
        let schema = FileReader::from_bytes(stored.clone(), ReaderOptions::default())?.schema()?;
        let mut cache = lock(&self.0);
        if cache.stored_bytes > MOST_CACHED_BYTES {
            *cache = Default::default();
        }
        cache.schemas.insert(stored.clone(), schema.clone());
        cache.stored_bytes += stored.len();
        Ok(schema)
    }
}
