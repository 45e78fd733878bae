//! Reads ranges of one version of an object.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use futures::future::BoxFuture;
use object_store::{GetOptions, GetRange, GetResult, ObjectMeta, ObjectStoreExt};
use tokio::sync::Semaphore;

use super::range_ignored::RangeIgnored;
use super::{Object, RemoteOptions, Store, replaced, spawn};
use crate::{Error, ErrorKind, Result};

/// For the failures that no HTTP client retries.
const ATTEMPTS: u32 = 3;

/// How an object that has been opened is read.
pub enum Access {
    Ranges {
        download: Download,
        tail: Bytes,
        /// How many it took to open.
        requests: u64,
    },
    /// From a temporary file, as its server would send the whole for every range.
    Copy(File),
}

#[derive(Clone)]
pub struct Download(Arc<Opened>);

struct Opened {
    object: Object,
    version: ObjectMeta,
    /// Fair, so reads go out in the order that they were started.
    permits: Semaphore,
}

impl Download {
    pub async fn open(object: Object) -> Result<Access> {
        spawn(async move { retrying(|| open(&object)).await }).await
    }

    pub fn size(&self) -> u64 {
        self.0.version.size
    }

    pub fn options(&self) -> &RemoteOptions {
        &self.0.object.options
    }

    pub fn start(&self, range: Range<u64>) -> BoxFuture<'static, Result<Bytes>> {
        let opened = self.0.clone();
        spawn(async move {
            let Opened { object, version, permits } = &*opened;
            let _permit = permits.acquire().await;
            retrying(|| async {
                let reply = get(object, range.clone().into(), Some(version)).await?;
                read_body(object, reply, range.end - range.start).await
            })
            .await
        })
    }
}

async fn open(object: &Object) -> Result<Access, Failure> {
    let wanted = object.options.tail_bytes;
    let ranges = |version, tail, requests| {
        let permits = Semaphore::new(object.options.reads_in_flight);
        let download = Download(Arc::new(Opened { object: object.clone(), version, permits }));
        Access::Ranges { download, tail, requests }
    };
    // Azure has no suffix ranges: its client refuses them, and by a plain URL it sends the whole object.
    // An empty object has no ranges at all.
    let version = match get(object, GetRange::Suffix(wanted), None).await {
        Ok(reply) => match reply.extensions.get() {
            Some(RangeIgnored { whole: Some(whole) }) => {
                let mut file = temporary_file()?;
                file.write_all(whole)?;
                return Ok(Access::Copy(file));
            }
            Some(_) if reply.meta.size > wanted => reply.meta,
            _ => {
                let version = reply.meta.clone();
                let tail = read_body(object, reply, wanted.min(version.size)).await?;
                return Ok(ranges(version, tail, 1));
            }
        },
        Err(failure) if failure.may_be_about_the_range() => {
            let head = object.request(object.store()?.head(&object.path)).await;
            head.map_err(|_| failure)?
        }
        Err(failure) => return Err(failure),
    };
    let tail_len = wanted.min(version.size);
    if tail_len == 0 {
        return Ok(ranges(version, Bytes::new(), 1));
    }
    let reply = get(object, (version.size - tail_len..version.size).into(), Some(&version)).await?;
    if reply.extensions.get::<RangeIgnored>().is_some() {
        drop(reply);
        return copy(object, &version).await.map(Access::Copy);
    }
    let tail = read_body(object, reply, tail_len).await?;
    Ok(ranges(version, tail, 2))
}

async fn copy(object: &Object, version: &ObjectMeta) -> Result<File, Failure> {
    let mut file = temporary_file()?;
    let mut body = get(object, GetRange::Offset(0), Some(version)).await?.into_stream();
    let failure = |error| Failure::of_body(object, version, error);
    while let Some(frame) = object.request(body.try_next()).await.map_err(failure)? {
        file.write_all(&frame)?;
    }
    check_len(file.metadata()?.len(), version.size)?;
    Ok(file)
}

fn temporary_file() -> io::Result<File> {
    tempfile::tempfile().map_err(|error| {
        let message = "its server knows no ranges, and no temporary file could be made for a copy";
        io::Error::other(format!("{message}: {error}"))
    })
}

/// Asks for `range` of `version`, and waits for the start of the reply.
async fn get(
    object: &Object,
    range: GetRange,
    version: Option<&ObjectMeta>,
) -> Result<GetResult, Failure> {
    // A weak tag never matches, by the rules of HTTP.
    let if_match =
        version.and_then(|version| version.e_tag.clone()).filter(|tag| !tag.starts_with("W/"));
    let options = GetOptions { range: Some(range), if_match, ..GetOptions::default() };
    let reply = object.request(object.store()?.get_opts(&object.path, options)).await;
    let reply = reply.map_err(|error| Failure::of_request(object, error))?;
    // Not every server honours the condition.
    let found = &reply.meta;
    if version.is_some_and(|version| version.size != found.size || version.e_tag != found.e_tag) {
        return Err(replaced().into());
    }
    Ok(reply)
}

async fn read_body(object: &Object, reply: GetResult, len: u64) -> Result<Bytes, Failure> {
    let version = reply.meta.clone();
    let body = object.request(reply.bytes()).await;
    let body = body.map_err(|error| Failure::of_body(object, &version, error))?;
    check_len(body.len() as u64, len)?;
    Ok(body)
}

fn check_len(sent: u64, expected: u64) -> Result<(), Failure> {
    if sent == expected {
        return Ok(());
    }
    let message = format!("the store sent {sent} bytes of {expected}");
    let error = io::Error::new(io::ErrorKind::UnexpectedEof, message).into();
    Err(Failure { error, is_worth_retrying: true })
}

struct Failure {
    error: Error,
    /// It may pass, and its client may not have retried it.
    is_worth_retrying: bool,
}

impl Failure {
    fn of_request(object: &Object, error: Error) -> Self {
        let is_worth_retrying = may_pass(&error) && matches!(object.store, Store::Given(_));
        Self { error, is_worth_retrying }
    }

    /// A client resumes a body only if it has a tag to know the version by, and only within its time for
    /// retries, which a long download uses up. It counts stalls by itself.
    fn of_body(object: &Object, version: &ObjectMeta, error: Error) -> Self {
        if version.e_tag.is_some() && error.kind() == ErrorKind::Io(io::ErrorKind::TimedOut) {
            return Self::of_request(object, error);
        }
        Self { is_worth_retrying: may_pass(&error), error }
    }

    fn may_be_about_the_range(&self) -> bool {
        use io::ErrorKind::{Other, Unsupported};
        matches!(self.error.kind(), ErrorKind::Io(Unsupported | Other))
    }
}

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self { error: error.into(), is_worth_retrying: false }
    }
}

fn may_pass(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Io(io::ErrorKind::Other | io::ErrorKind::TimedOut))
}

async fn retrying<T, F>(try_once: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T, Failure>>,
{
    let mut attempt = 1;
    loop {
        match try_once().await {
            Err(failure) if failure.is_worth_retrying && attempt < ATTEMPTS => {}
            result => return result.map_err(|failure| failure.error),
        }
        tokio::time::sleep(Duration::from_millis(25) * 2u32.pow(attempt)).await;
        attempt += 1;
    }
}
