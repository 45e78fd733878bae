//! Where a file is.

use std::fmt;
use std::path::{Path, PathBuf};

#[cfg(feature = "object-store")]
use super::remote::{Object, RemoteOptions};
use crate::{Error, Result};

/// A local path, or an object in a store. Paths and strings convert to it, always as local paths.
#[derive(Clone)]
pub struct Location(pub(super) Place);

#[derive(Clone)]
pub enum Place {
    Local(PathBuf),
    #[cfg(feature = "object-store")]
    Remote(Object),
}

impl Location {
    /// An `s3://`, `gs://`, `az://`, `abfss://`, `http://` or `https://` URL, or else a local path.
    ///
    /// `options` are the keys that the `object_store` crate takes for that store, such as
    /// `aws_endpoint`. They beat its environment variables, which beat an AWS profile. More keys are
    /// `aws_profile`, `max_retries`, `retry_timeout_seconds`, and the settings of `RemoteOptions`, with
    /// `timeout_seconds` for the time-out. Each scheme needs its cargo feature.
    pub fn parse(text: &str, options: &[(String, String)]) -> Result<Self> {
        let is_scheme =
            |scheme: &str| scheme.len() > 1 && scheme.bytes().all(|b| b.is_ascii_alphanumeric());
        match text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
            None if options.is_empty() => Ok(text.into()),
            None => Err(Error::invalid(format!(
                "storage options are for URLs, and {text} is a local path"
            ))),
            #[cfg(feature = "_client")]
            Some((scheme, rest)) => {
                Object::from_url(scheme, rest, options).map(|object| Self(Place::Remote(object)))
            }
            #[cfg(not(feature = "_client"))]
            Some((scheme, _)) => {
                Err(Error::invalid(format!("this build has no support for {scheme}:// URLs")))
            }
        }
    }

    /// What lies under this folder or prefix at `name`, which has `/` between its parts. Empty
    /// parts are left out. A part `..` goes up from a local folder, but is escaped in an object's key.
    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        Self(match &self.0 {
            Place::Local(path) => Place::Local(path.join(name.trim_start_matches('/'))),
            #[cfg(feature = "object-store")]
            Place::Remote(object) => Place::Remote(object.join(name)),
        })
    }

    /// The path, if it is a local one.
    pub fn as_path(&self) -> Option<&Path> {
        match &self.0 {
            Place::Local(path) => Some(path),
            #[cfg(feature = "object-store")]
            Place::Remote(_) => None,
        }
    }

    /// Makes any request of this location's object store, as this crate makes its own: on its runtime,
    /// with the time-out for a stall, and with no secret in an error. It fails for a local path.
    #[cfg(feature = "object-store")]
    pub async fn request<T, F>(
        &self,
        make: impl FnOnce(std::sync::Arc<dyn object_store::ObjectStore>, object_store::path::Path) -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let result = match &self.0 {
            Place::Local(_) => Err(Error::invalid("it is not in an object store")),
            Place::Remote(object) => object.start(make).await,
        };
        result.map_err(|error| error.within(self))
    }

    /// An object in any store. Its requests run on a runtime of this crate's own.
    #[cfg(feature = "object-store")]
    pub fn in_store(
        store: std::sync::Arc<dyn object_store::ObjectStore>,
        path: object_store::path::Path,
    ) -> Self {
        Self(Place::Remote(Object::new(store, path)))
    }

    /// Sets how requests to an object store are made. A local path has no use for that.
    #[cfg(feature = "object-store")]
    #[must_use]
    pub fn remote_options(mut self, options: RemoteOptions) -> Self {
        if let Place::Remote(object) = &mut self.0 {
            object.options = options;
        }
        self
    }
}

impl<P: AsRef<Path>> From<P> for Location {
    fn from(path: P) -> Self {
        Self(Place::Local(path.as_ref().into()))
    }
}

/// Shows no secrets.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Place::Local(path) => path.display().fmt(f),
            #[cfg(feature = "object-store")]
            Place::Remote(object) => f.write_str(&object.name),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Location").field(&self.to_string()).finish()
    }
}
