//! A file in the making at a [`Location`].

use std::fmt;

use bytes::Bytes;

use super::Location;
use super::atomic_file::{AtomicFile, Staging};
use super::location::Place;
#[cfg(feature = "object-store")]
use super::remote::Upload;
use crate::pool::{Caller, JobQueue};
use crate::{Error, Result};

/// Where [`FileWriter::create`](crate::FileWriter::create) writes. The file appears there when the
/// writer finishes, whole and synced. Until then, and if it fails, what was there before stays.
///
/// A local file that is replaced passes on its mode and, where that is allowed, its owner and group.
/// One that the user may not write is refused.
pub struct Destination {
    location: Location,
    /// `None` after a failure or the commit.
    state: Option<State>,
    jobs: JobQueue,
    process: u32,
}

impl fmt::Debug for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Destination").field("location", &self.location).finish_non_exhaustive()
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        // The child of a fork must neither flush nor discard what its parent is still writing.
        if self.process != std::process::id() {
            std::mem::forget(self.state.take());
        }
    }
}

/// What follows once some bytes are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Then {
    GoOn,
    /// All bytes so far are made to last, as far as they can be in a file that isn't complete.
    Sync,
    /// The same, and they stay even if the file is given up.
    Keep,
    /// The file appears.
    Commit,
}

enum State {
    Local(Box<AtomicFile>),
    #[cfg(feature = "object-store")]
    Remote(Box<Upload>),
}

impl Destination {
    pub(crate) fn create(location: Location, caller: Caller) -> Result<Self> {
        Self::staged(location, caller, Staging::Hidden)
    }

    pub(super) fn staged(location: Location, caller: Caller, staging: Staging) -> Result<Self> {
        let state = match &location.0 {
            Place::Local(path) => AtomicFile::create(path, staging).map(Box::new).map(State::Local),
            #[cfg(feature = "object-store")]
            Place::Remote(object) => {
                Ok(State::Remote(Box::new(Upload::new(object.clone(), caller))))
            }
            Place::Given(..) => return Err(Error::invalid("it can only be read").within(&location)),
        };
        let state = Some(state.map_err(|error| Error::from(error).within(&location))?);
        Ok(Self {
            location,
            state,
            jobs: JobQueue::new(Some(1), caller),
            process: std::process::id(),
        })
    }

    pub(crate) async fn append(&mut self, parts: Vec<Bytes>, then: Then) -> Result<()> {
        let next = match self.state.take() {
            None => Err(Error::invalid("the file is closed")),
            Some(State::Local(mut file)) => {
                let work = move || {
                    file.write(&parts)?;
                    match then {
                        Then::GoOn => {}
                        Then::Sync => file.sync()?,
                        Then::Keep => file.keep()?,
                        Then::Commit => return Ok(file.commit().map(|()| None)?),
                    }
                    Ok(Some(State::Local(file)))
                };
                if self.jobs.caller == Caller::Blocking {
                    work()
                } else {
                    self.jobs.spawn(async move { work() }).await
                }
            }
            #[cfg(feature = "object-store")]
            Some(State::Remote(mut upload)) => {
                let commit = then == Then::Commit;
                upload.put(parts, commit).await.map(|()| (!commit).then_some(State::Remote(upload)))
            }
        };
        self.state = next.map_err(|error| error.within(&self.location))?;
        Ok(())
    }
}
