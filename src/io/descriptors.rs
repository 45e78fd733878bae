//! Keeps the files of all datasets within a part of the process's limit on descriptors.

use std::fs::{File, Metadata};
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use once_cell::race::OnceNonZeroUsize;

use super::local;
use crate::kernel;

static HELD: AtomicUsize = AtomicUsize::new(0);

/// A local file that keeps its descriptor only if there is one to spare. Opening it for each read
/// takes a few microseconds, and keeps all that has been parsed of it.
pub enum Rationed {
    Held(File),
    Closed { path: PathBuf, first_seen: Box<Metadata> },
}

impl Rationed {
    pub fn new(file: File, path: PathBuf, metadata: Metadata) -> Self {
        let take_one = |held: usize| (held < most_held()).then_some(held + 1);
        match HELD.fetch_update(Ordering::Relaxed, Ordering::Relaxed, take_one) {
            Ok(_) => Self::Held(file),
            Err(_) => Self::Closed { path, first_seen: Box::new(metadata) },
        }
    }

    pub fn read_at(&self, offset: u64, len: usize) -> io::Result<Vec<u8>> {
        let (path, first_seen) = match self {
            Self::Held(file) => return kernel::read_at(file, offset, len),
            Self::Closed { path, first_seen } => (path, first_seen),
        };
        let file = local::open(path)?;
        let now = file.metadata()?;
        if now.len() != first_seen.len() || now.modified().ok() != first_seen.modified().ok() {
            return Err(local::replaced());
        }
        kernel::read_at(&file, offset, len)
    }
}

impl Drop for Rationed {
    fn drop(&mut self) {
        if let Self::Held(_) = self {
            HELD.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

fn most_held() -> usize {
    static MOST: OnceNonZeroUsize = OnceNonZeroUsize::new();
    #[cfg(unix)]
    let limit = || rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    #[cfg(not(unix))]
    let limit = || None;
    let quarter = || limit().unwrap_or(u64::MAX).min(4096) as usize / 4;
    MOST.get_or_init(|| quarter().try_into().unwrap_or(std::num::NonZero::<usize>::MIN)).get()
}
