//! An open file's bytes, wherever they are, and a count of what is read.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::location::Place;
#[cfg(feature = "object-store")]
use super::remote::{Access, Download};
use super::{Location, local};
use crate::error::ensure;
use crate::pool::JobQueue;
use crate::{Error, Result, check_interrupt, kernel};

/// Enough for the metadata of most files, and no slower to read than less.
const LOCAL_TAIL: u64 = 16 << 10;

/// What has been read from a file since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IoStats {
    /// Reads of one range each. For a memory map or bytes in memory, ranges that were used.
    pub requests: u64,
    /// The bytes in those ranges.
    pub bytes: u64,
}

/// How to turn wanted ranges into requests.
#[derive(Clone, Copy)]
pub struct Tuning {
    /// Ranges that are this close are read as one.
    pub merge_gap: u64,
    /// Merging stops at this size.
    pub request_bytes: u64,
}

/// A read that is under way. Dropping it cancels it.
pub type Reading = BoxFuture<'static, Result<Bytes>>;

pub struct Source {
    pub name: String,
    pub len: u64,
    /// The last bytes, which opening reads.
    pub tail: Bytes,
    medium: Medium,
    requests: AtomicU64,
    bytes: AtomicU64,
}

enum Medium {
    File(File),
    Memory(Bytes),
    #[cfg(feature = "object-store")]
    Remote(Download),
}

impl Source {
    pub async fn open(location: Location, mmap: bool) -> Result<Self> {
        let name = location.to_string();
        match location.0 {
            Place::Local(path) => {
                let file = local::open(&path)?;
                let metadata = file.metadata()?;
                let medium =
                    if mmap { Medium::Memory(local::map(&file)?) } else { Medium::File(file) };
                Self::local(name, medium, metadata.len())
            }
            #[cfg(feature = "object-store")]
            Place::Remote(object) => match Download::open(object).await? {
                Access::Ranges { download, tail, requests } => Ok(Self {
                    name,
                    len: download.size(),
                    medium: Medium::Remote(download),
                    requests: requests.into(),
                    bytes: (tail.len() as u64).into(),
                    tail,
                }),
                Access::Copy(file) => {
                    let len = file.metadata()?.len();
                    Self::local(name, Medium::File(file), len)
                }
            },
        }
    }

    pub fn from_bytes(bytes: Bytes) -> Result<Self> {
        let len = bytes.len() as u64;
        Self::local("bytes in memory".into(), Medium::Memory(bytes), len)
    }

    fn local(name: String, medium: Medium, len: u64) -> Result<Self> {
        let mut source =
            Self { name, len, tail: Bytes::new(), medium, requests: 0.into(), bytes: 0.into() };
        source.tail = source.read_shared(len.saturating_sub(LOCAL_TAIL)..len)?;
        Ok(source)
    }

    /// Reads more of the tail.
    pub async fn with_tail_from(mut self, offset: u64) -> Result<Self> {
        let missing = offset..self.len - self.tail.len() as u64;
        let more = match &self.medium {
            Medium::File(_) | Medium::Memory(_) => self.read_shared(missing)?,
            #[cfg(feature = "object-store")]
            Medium::Remote(download) => {
                self.admit(&missing)?;
                download.start(missing).await?
            }
        };
        self.tail = [more, self.tail].concat().into();
        Ok(self)
    }

    /// The settings for merging, if each request has a latency that makes it worth planning them.
    pub fn remote_tuning(&self) -> Option<Tuning> {
        match &self.medium {
            Medium::File(_) | Medium::Memory(_) => None,
            #[cfg(feature = "object-store")]
            Medium::Remote(download) => {
                let options = download.options();
                Some(Tuning { merge_gap: options.merge_gap, request_bytes: options.request_bytes })
            }
        }
    }

    pub fn is_remote(&self) -> bool {
        self.remote_tuning().is_some()
    }

    pub fn stats(&self) -> IoStats {
        IoStats {
            requests: self.requests.load(Ordering::Relaxed),
            bytes: self.bytes.load(Ordering::Relaxed),
        }
    }

    /// Checks a range, and counts it as read. All long work on a file comes by here, so it can be interrupted.
    fn admit(&self, range: &Range<u64>) -> Result<Range<usize>> {
        check_interrupt()?;
        ensure!(
            range.start <= range.end && range.end <= self.len,
            "bytes {range:?} lie outside the file"
        );
        self.requests.fetch_add(1, Ordering::Relaxed);
        self.bytes.fetch_add(range.end - range.start, Ordering::Relaxed);
        Ok(range.start as usize..range.end as usize)
    }

    /// Reads on this thread, from a source that isn't remote.
    #[inline]
    pub fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let span = self.admit(&range)?;
        let shrunk = || Error::corrupt("the file has shrunk since it was opened");
        match &self.medium {
            Medium::Memory(bytes) => bytes.get(span).map(Cow::Borrowed).ok_or_else(shrunk),
            Medium::File(file) => match kernel::read_at(file, range.start, span.len()) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(shrunk()),
                result => Ok(Cow::Owned(result?)),
            },
            #[cfg(feature = "object-store")]
            Medium::Remote(_) => Err(Error::corrupt(format!("bytes {range:?} overlap others"))),
        }
    }

    pub fn read_shared(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(match (self.read(range)?, &self.medium) {
            (Cow::Borrowed(part), Medium::Memory(all)) => all.slice_ref(part),
            (bytes, _) => bytes.into_owned().into(),
        })
    }

    /// Starts a read elsewhere: on the network's runtime, or else on `jobs`.
    pub fn start(self: &Arc<Self>, range: Range<u64>, jobs: &JobQueue) -> Reading {
        #[cfg(feature = "object-store")]
        if let Medium::Remote(download) = &self.medium {
            // The client gathers the body, and the scheduler may join it with others.
            let admitted =
                self.admit(&range).and_then(|span| crate::memory::ensure_available(span.len(), 2));
            return match admitted {
                Ok(()) => download.start(range),
                Err(error) => std::future::ready(Err(error)).boxed(),
            };
        }
        let source = self.clone();
        jobs.spawn(async move { source.read_shared(range) }).boxed()
    }

    /// The bytes of `range`, if they are part of the tail.
    pub fn in_tail(&self, range: &Range<u64>) -> Option<Bytes> {
        let start = range.start.checked_sub(self.len - self.tail.len() as u64)?;
        let len = range.end.checked_sub(range.start).filter(|_| range.end <= self.len)?;
        Some(self.tail.slice(start as usize..(start + len) as usize))
    }
}
