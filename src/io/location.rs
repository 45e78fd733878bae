//! Where a file is.

use std::fmt;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use percent_encoding::percent_decode_str;

use super::read_at::{ReadAt, SharedReadAt};

#[cfg(feature = "object-store")]
use super::remote::{Object, RemoteOptions};
use crate::{Error, Result};

/// A local path, an object in a store, or bytes that a caller provides. Paths and strings convert to it, always as local paths.
#[derive(Clone)]
pub struct Location(pub(super) Place);

#[derive(Clone)]
pub enum Place {
    Local(PathBuf),
    #[cfg(feature = "object-store")]
    Remote(Object),
    /// With what errors call it.
    Given(String, Given),
}

#[derive(Clone)]
pub enum Given {
    Bytes(Bytes),
    Source(SharedReadAt),
}

impl Location {
    /// An `s3://`, `gs://`, `az://`, `abfss://`, `http://`, `https://` or `file://` URL, or else a local path.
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
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") => Self::of_file_url(rest),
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

    /// [`parse`](Self::parse) for many, of which those in one bucket share their connections.
    #[doc(hidden)]
    pub fn parse_all<'a>(
        texts: impl IntoIterator<Item = &'a str>,
        options: &[(String, String)],
    ) -> Result<Vec<Self>> {
        let mut buckets = foldhash::HashMap::<&str, Self>::default();
        let parse = |text: &'a str| {
            let Some((bucket, key)) = bucket_and_key(text) else {
                return Self::parse(text, options);
            };
            if !buckets.contains_key(bucket) {
                buckets.insert(bucket, Self::parse(bucket, options)?);
            }
            Ok(buckets[bucket].join(key))
        };
        texts.into_iter().map(parse).collect()
    }

    /// `rest` is what follows `://`.
    fn of_file_url(rest: &str) -> Result<Self> {
        let path = rest.strip_prefix("localhost").unwrap_or(rest);
        let path = percent_decode_str(path).decode_utf8().ok().filter(|path| path.starts_with('/'));
        let refusal = || {
            format!("file://{rest} names no path of this machine, as file:///data/trips.bfo does")
        };
        path.map(|path| Self::from(&*path)).ok_or_else(|| Error::invalid(refusal()))
    }

    /// A file in memory, which can only be read. Errors call it `name`.
    pub fn from_bytes(name: impl Into<String>, bytes: impl Into<Bytes>) -> Self {
        Self(Place::Given(name.into(), Given::Bytes(bytes.into())))
    }

    /// A file that `source` reads. Errors call it `name`.
    pub fn from_source(name: impl Into<String>, source: impl ReadAt + 'static) -> Self {
        let source: Box<dyn ReadAt> = Box::new(source);
        Self(Place::Given(name.into(), Given::Source(Arc::new(AssertUnwindSafe(source)))))
    }

    /// Whether both lead to one file that exists or to one object, so that writing either replaces the other.
    #[doc(hidden)]
    pub fn is_same_file(&self, other: &Self) -> bool {
        match (self.as_path().map(Path::canonicalize), other.as_path().map(Path::canonicalize)) {
            (Some(Ok(own)), Some(Ok(other))) => own == other,
            _ => self.is_remote() && self.to_string() == other.to_string(),
        }
    }

    /// Whether it is in an object store.
    #[doc(hidden)]
    pub fn is_remote(&self) -> bool {
        !matches!(self.0, Place::Local(_) | Place::Given(..))
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(self.0, Place::Given(_, Given::Bytes(_)))
    }

    /// The folder or prefix that it lies in, and its name there.
    pub(crate) fn parent(&self) -> Option<(Self, String)> {
        match &self.0 {
            Place::Local(path) => {
                Some((path.parent()?.into(), path.file_name()?.to_string_lossy().into_owned()))
            }
            #[cfg(feature = "object-store")]
            Place::Remote(object) => {
                object.parent().map(|(it, name)| (Self(Place::Remote(it)), name))
            }
            Place::Given(..) => None,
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
            // Nothing lies under a file, which opening an empty one reports.
            Place::Given(own, _) => {
                Place::Given(format!("{own}/{name}"), Given::Bytes(Bytes::new()))
            }
        })
    }

    /// The path, if it is a local one.
    pub fn as_path(&self) -> Option<&Path> {
        if let Place::Local(path) = &self.0 { Some(path) } else { None }
    }

    /// Makes any request of this location's object store, as this crate makes its own: on its runtime,
    /// with the time-out for a stall, and with no secret in an error. It fails for a local path.
    #[cfg(feature = "object-store")]
    pub async fn request<T, F>(
        &self,
        make: impl FnOnce(Arc<dyn object_store::ObjectStore>, object_store::path::Path) -> F,
    ) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = object_store::Result<T>> + Send + 'static,
    {
        let result = match &self.0 {
            Place::Remote(object) => object.start(make).await,
            _ => Err(Error::invalid("it is not in an object store")),
        };
        result.map_err(|error| error.within(self))
    }

    /// An object in any store. Its requests run on a runtime of this crate's own.
    #[cfg(feature = "object-store")]
    pub fn in_store(
        store: Arc<dyn object_store::ObjectStore>,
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

/// Of a URL whose key [`Location::join`] takes as [`Location::parse`] would.
fn bucket_and_key(url: &str) -> Option<(&str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let key = rest.split_once('/')?.1;
    let is_plain = |part: &str| {
        !matches!(part, "" | "." | "..") && !part.contains(|c: char| c == '?' || c.is_control())
    };
    let has_buckets = ["s3", "s3a", "gs", "az", "abfs", "abfss"].contains(&scheme);
    (has_buckets && key.split('/').all(is_plain)).then(|| (&url[..url.len() - key.len() - 1], key))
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
            Place::Given(name, _) => f.write_str(name),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Location").field(&self.to_string()).finish()
    }
}
