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

use super::descriptors::Rationed;
use super::location::{Given, Place};
use super::read_at::SharedReadAt;
#[cfg(feature = "object-store")]
use super::remote::{Access, Download};
use super::{Location, local};
use crate::error::ensure;
use crate::pool::JobQueue;
use crate::{Error, Result, check_interrupt, kernel, memory};

/// Enough for the metadata of most files, and no slower to read than less.
const LOCAL_TAIL: u64 = 16 << 10;

/// What has been read from a file or a dataset since it was opened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IoStats {
    /// How often a file was opened.
    pub files: u64,
    /// Reads of one range each. For a memory map or bytes in memory, ranges that were used.
    pub requests: u64,
    /// The bytes in those ranges.
    pub bytes: u64,
}

/// [`IoStats`] as they grow.
#[derive(Default)]
pub struct Counters {
    files: AtomicU64,
    requests: AtomicU64,
    bytes: AtomicU64,
}

impl Counters {
    pub fn stats(&self) -> IoStats {
        IoStats {
            files: self.files.load(Ordering::Relaxed),
            requests: self.requests.load(Ordering::Relaxed),
            bytes: self.bytes.load(Ordering::Relaxed),
        }
    }

    fn add(&self, requests: u64, bytes: u64) {
        self.requests.fetch_add(requests, Ordering::Relaxed);
        self.bytes.fetch_add(bytes, Ordering::Relaxed);
    }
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
    pub counters: Arc<Counters>,
}

enum Medium {
    File(File),
    Rationed(Rationed),
    Custom(SharedReadAt),
    Memory(Bytes),
    #[cfg(feature = "object-store")]
    Remote(Download),
}

impl Source {
    /// A file of a dataset has that one's `counters`, and may not get to keep a descriptor.
    pub async fn open(
        location: Location,
        mmap: bool,
        counters: Option<Arc<Counters>>,
    ) -> Result<Self> {
        let name = location.to_string();
        let is_rationed = counters.is_some();
        let counters = counters.filter(|_| !location.is_in_memory()).unwrap_or_default();
        let (medium, len) = match location.0 {
            Place::Local(path) => {
                let file = local::open(&path)?;
                let metadata = file.metadata()?;
                let len = metadata.len();
                match (mmap, is_rationed) {
                    (true, _) => (Medium::Memory(local::map(&file)?), len),
                    (false, true) => (Medium::Rationed(Rationed::new(file, path, metadata)), len),
                    (false, false) => (Medium::File(file), len),
                }
            }
            Place::Given(_, Given::Bytes(bytes)) => {
                (Medium::Memory(bytes.clone()), bytes.len() as u64)
            }
            Place::Given(_, Given::Source(source)) => {
                (Medium::Custom(source.clone()), source.size()?)
            }
            #[cfg(feature = "object-store")]
            Place::Remote(object) => match Download::open(object).await? {
                Access::Ranges { download, tail, requests } => {
                    counters.files.fetch_add(1, Ordering::Relaxed);
                    counters.add(requests, tail.len() as u64);
                    let len = download.size();
                    return Ok(Self {
                        name,
                        len,
                        tail,
                        medium: Medium::Remote(download),
                        counters,
                    });
                }
                Access::Copy(file) => {
                    let len = file.metadata()?.len();
                    (Medium::File(file), len)
                }
            },
        };
        counters.files.fetch_add(1, Ordering::Relaxed);
        let mut source = Self { name, len, tail: Bytes::new(), medium, counters };
        source.tail = source.read_shared(len.saturating_sub(LOCAL_TAIL)..len)?;
        Ok(source)
    }

    /// Reads more of the tail.
    pub async fn with_tail_from(mut self, offset: u64) -> Result<Self> {
        let more = self.fetch(offset..self.len - self.tail.len() as u64).await?;
        self.tail = [more, self.tail].concat().into();
        Ok(self)
    }

    /// As if `end` followed its last byte. Only metadata can be read from there.
    pub fn with_more(self, end: Bytes) -> Self {
        Self { len: self.len + end.len() as u64, tail: end, ..self }
    }

    /// Reads one range and waits for it.
    pub async fn fetch(&self, range: Range<u64>) -> Result<Bytes> {
        match &self.medium {
            #[cfg(feature = "object-store")]
            Medium::Remote(download) => {
                self.admit(&range)?;
                download.start(range).await
            }
            _ => self.read_shared(range),
        }
    }

    /// The settings for merging, if each request has a latency that makes it worth planning them.
    pub fn remote_tuning(&self) -> Option<Tuning> {
        match &self.medium {
            #[cfg(feature = "object-store")]
            Medium::Remote(download) => {
                let options = download.options();
                Some(Tuning { merge_gap: options.merge_gap, request_bytes: options.request_bytes })
            }
            _ => None,
        }
    }

    pub fn is_remote(&self) -> bool {
        self.remote_tuning().is_some()
    }

    /// Checks a range, and counts it as read. All long work on a file comes by here, so it can be interrupted.
    fn admit(&self, range: &Range<u64>) -> Result<Range<usize>> {
        check_interrupt()?;
        ensure!(
            range.start <= range.end && range.end <= self.len,
            "bytes {range:?} lie outside the file"
        );
        self.counters.add(1, range.end - range.start);
        Ok(range.start as usize..range.end as usize)
    }

    /// Reads on this thread, from a source that isn't remote.
    #[inline]
    pub fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>> {
        let span = self.admit(&range)?;
        let shrunk = || Error::corrupt("the file has shrunk since it was opened");
        let read = match &self.medium {
            Medium::Memory(bytes) => return bytes.get(span).map(Cow::Borrowed).ok_or_else(shrunk),
            Medium::File(file) => kernel::read_at(file, range.start, span.len()),
            Medium::Rationed(file) => file.read_at(range.start, span.len()),
            Medium::Custom(source) => {
                let mut bytes = Vec::new();
                memory::reserve_exact(&mut bytes, span.len())?;
                bytes.resize(span.len(), 0);
                source.read_exact_at(&mut bytes, range.start).map(|()| bytes)
            }
            #[cfg(feature = "object-store")]
            Medium::Remote(_) => {
                return Err(Error::corrupt(format!("bytes {range:?} overlap others")));
            }
        };
        match read {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Err(shrunk()),
            read => Ok(Cow::Owned(read?)),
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
                self.admit(&range).and_then(|span| memory::ensure_available(span.len(), 2));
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
