//! A store under a prefix of a bucket.

use std::io::ErrorKind::AlreadyExists;

use arrow_schema::SchemaRef;
use bifolio::{ErrorKind, FileReader, Location, ReaderOptions, WriterOptions, block_on};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStoreExt, PutMode};

use super::{Batches, Object, Storage};
use crate::{Error, Result};

const REQUESTS_AT_ONCE: usize = 16;
const PROBE: &str = "probe";

pub struct Remote(Location);

impl Remote {
    pub fn open(location: Location, read_only: bool) -> Result<Self> {
        let remote = Self(location);
        let is_new = || remote.create(PROBE, &[Bytes::from_static(PROBE.as_bytes())]);
        if !read_only && is_new()? && is_new()? {
            let message = "its server replaces an object when told not to, so commits aren't safe";
            return Err(Error::unsupported(message).within(&remote.0));
        }
        Ok(remote)
    }

    /// The same request for each key, a few at a time. One that finds nothing gives `None`.
    fn for_each<T, F>(
        &self,
        keys: &[String],
        make: impl Fn(std::sync::Arc<dyn object_store::ObjectStore>, object_store::path::Path) -> F,
    ) -> Result<Vec<Option<T>>>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let requests = stream::iter(keys).map(|key| async {
            match self.0.join(key).request(&make).await.map_err(Error::from) {
                Err(error) if error.is_not_found() => Ok(None),
                result => result.map(Some),
            }
        });
        block_on(requests.buffered(REQUESTS_AT_ONCE).try_collect())
    }
}

impl Storage for Remote {
    fn create(&self, key: &str, parts: &[Bytes]) -> Result<bool> {
        let payload = parts.iter().cloned().collect();
        let put = async |store: std::sync::Arc<dyn object_store::ObjectStore>, path| {
            store.put_opts(&path, payload, PutMode::Create.into()).await
        };
        match block_on(self.0.join(key).request(put)) {
            Err(error) if error.kind() == ErrorKind::Io(AlreadyExists) => Ok(false),
            result => Ok(result.map(|_| true)?),
        }
    }

    fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.for_each(keys, |store, path| async move { store.get(&path).await?.bytes().await })
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<Object>> {
        let found: Vec<_> = block_on(self.0.join(folder).request(|store, path| {
            match after {
                "" => store.list(Some(&path)),
                _ => store.list_with_offset(Some(&path), &path.clone().join(after)),
            }
            .try_collect()
        }))?;
        let objects = found.into_iter().filter_map(|object: object_store::ObjectMeta| {
            let (name, modified) =
                (object.location.filename()?.into(), object.last_modified.into());
            Some(Object { name, size: object.size, modified })
        });
        Ok(objects.collect())
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        self.for_each(keys, |store, path| async move { store.delete(&path).await }).map(drop)
    }

    fn write_file(
        &self,
        key: &str,
        schema: SchemaRef,
        options: WriterOptions,
        batches: Batches,
    ) -> Result<()> {
        super::write_at(self.0.join(key), schema, options, batches)
    }

    fn open_file(&self, key: &str, options: ReaderOptions) -> Result<FileReader> {
        Ok(FileReader::open(self.0.join(key), options)?)
    }
}
