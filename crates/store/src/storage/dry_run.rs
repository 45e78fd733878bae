//! A view of a storage that takes writes in memory, so that a dry run is the very code of a real one.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bifolio::{FileWriter, Location};
use bytes::Bytes;

use super::{NewFile, Object, PREFIX_LEN, SET_ASIDE, Storage};
use crate::{Result, lock};

pub struct DryRun {
    real: Arc<dyn Storage>,
    /// `None` for an object that has been deleted.
    changes: Mutex<BTreeMap<String, Option<Bytes>>>,
}

impl DryRun {
    pub fn new(real: Arc<dyn Storage>) -> Self {
        Self { real, changes: Mutex::default() }
    }

    fn changed(&self, keys: &[String], mut found: Vec<Option<Bytes>>) -> Vec<Option<Bytes>> {
        let changes = lock(&self.changes);
        for (key, found) in keys.iter().zip(&mut found) {
            if let Some(change) = changes.get(key) {
                found.clone_from(change);
            }
        }
        found
    }
}

impl Storage for DryRun {
    fn create(&self, key: &str, parts: &[Bytes]) -> Result<bool> {
        let is_new = self.get_each(&[key.into()])?.pop().flatten().is_none();
        // What is set aside can be large, and is never read.
        if is_new && !key.starts_with(SET_ASIDE) {
            lock(&self.changes).insert(key.into(), Some(parts.concat().into()));
        }
        Ok(is_new)
    }

    fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        Ok(self.changed(keys, self.real.get_each(keys)?))
    }

    fn get_prefixes(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        let prefix = |bytes: Bytes| bytes.slice(..bytes.len().min(PREFIX_LEN as usize));
        let found = self.changed(keys, self.real.get_prefixes(keys)?);
        Ok(found.into_iter().map(|bytes| bytes.map(prefix)).collect())
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<Object>> {
        let mut objects = self.real.list(folder, after)?;
        let changes = lock(&self.changes);
        objects.retain(|object| !changes.contains_key(&format!("{folder}/{}", object.name)));
        let created = changes.iter().filter_map(|(key, bytes)| {
            let name = key.strip_prefix(folder)?.strip_prefix('/')?.into();
            Some(Object { name, size: bytes.as_ref()?.len() as u64, modified: self.now() })
        });
        objects.extend(created);
        Ok(objects)
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        lock(&self.changes).extend(keys.iter().map(|key| (key.clone(), None)));
        Ok(())
    }

    fn write_file(&self, key: &str, file: NewFile) -> Result<()> {
        let mut writer = FileWriter::try_new(Vec::new(), file.schema, file.options)?;
        for batch in file.batches {
            writer.write(&batch?)?;
        }
        self.create(key, &[writer.finish()?.into()]).map(drop)
    }

    fn locate(&self, key: &str) -> Location {
        match lock(&self.changes).get(key) {
            Some(Some(bytes)) => Location::from_bytes(key, bytes.clone()),
            _ => self.real.locate(key),
        }
    }
}
