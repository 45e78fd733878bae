//! A store under a prefix of a bucket.

use std::future::ready;
use std::io::ErrorKind::AlreadyExists;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bifolio::{ErrorKind, Location, block_on};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use object_store::Error::NotFound;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutMode};

use super::{NewFile, Object, PREFIX_LEN, Storage};
use crate::{Error, Result};

const REQUESTS_AT_ONCE: usize = 16;
const PROBE: &str = "probe";
/// Cloudflare R2 and Google Cloud Storage take one write a second to a key.
const WRITE_INTERVAL: Duration = Duration::from_millis(1100);

pub struct Remote(Location);

impl Remote {
    pub fn open(location: Location, read_only: bool) -> Result<Self> {
        let remote = Self(location);
        if !read_only {
            remote.probe()?;
        }
        Ok(remote)
    }

    /// Fails unless the server refuses to create an object that is there.
    fn probe(&self) -> Result<()> {
        let content = [Bytes::from_static(PROBE.as_bytes())];
        let modified = self.for_each(&[PROBE.into()], |store, path| async move {
            Ok(SystemTime::from(store.head(&path).await?.last_modified))
        })?;
        let is_recent = match modified.into_iter().flatten().next() {
            // Its time is in whole seconds.
            Some(time) => self.now() < time + Duration::from_secs(1) + WRITE_INTERVAL,
            None => {
                <dyn Storage>::ensure(self, PROBE, &content)?;
                true
            }
        };
        if is_recent {
            self.sleep(WRITE_INTERVAL);
        }
        if <dyn Storage>::retrying(self, || self.create(PROBE, &content))? {
            let message = "its server replaces an object when told not to, so commits aren't safe";
            return Err(Error::unsupported(message).within(&self.0));
        }
        Ok(())
    }

    /// The same request for each key, a few at a time. One that finds nothing gives `None`.
    fn for_each<T, F>(
        &self,
        keys: &[String],
        make: impl Fn(Arc<dyn ObjectStore>, Path) -> F,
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
        let put = async |store: Arc<dyn ObjectStore>, path| {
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

    fn get_prefixes(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        self.for_each(keys, |it, path| async move { it.get_range(&path, 0..PREFIX_LEN).await })
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<Object>> {
        let found: Vec<_> = block_on(self.0.join(folder).request(|store, path| {
            let listing = match after {
                "" => store.list(Some(&path)),
                _ => store.list_with_offset(Some(&path), &path.clone().join(after)),
            };
            let depth = path.parts().count() + 1;
            listing.try_filter(move |it| ready(it.location.parts().count() == depth)).try_collect()
        }))?;
        let objects = found.into_iter().filter_map(|object: ObjectMeta| {
            let name = object.location.filename()?.into();
            Some(Object { name, size: object.size, modified: object.last_modified.into() })
        });
        Ok(objects.collect())
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        let deleting = self.0.request(|store, root| {
            let paths = keys.iter().map(|key| Ok(Path::parse(format!("{root}/{key}"))?));
            // It puts as many into one request as the cloud takes.
            let results = store.delete_stream(stream::iter(Vec::from_iter(paths)).boxed());
            let found = results.filter(|it| ready(!matches!(it, Err(NotFound { .. }))));
            found.try_for_each(|_| ready(Ok(())))
        });
        Ok(block_on(deleting)?)
    }

    fn write_file(&self, key: &str, file: NewFile) -> Result<()> {
        file.write_to(self.0.join(key))
    }

    fn locate(&self, key: &str) -> Location {
        self.0.join(key)
    }
}
