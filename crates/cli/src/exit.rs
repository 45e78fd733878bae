//! What a failure was, as an exit status that a script can act on.

use std::error::Error;
use std::{fmt, io};

pub const HELP: &str = "\
Exit status:
  0  success
  1  a failure of no other kind
  2  a wrong argument, such as an unknown column
  3  an input that is malformed or ambiguous
  4  a damaged file or store
  5  a file that is missing, or storage that fails
  6  an output that exists
  7  data that a format or a limit doesn't allow
  8  a conflict with another process that uses the store";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Failed = 1,
    Usage = 2,
    BadInput = 3,
    Damaged = 4,
    Storage = 5,
    Exists = 6,
    Unsupported = 7,
    Conflict = 8,
}

impl Status {
    pub fn because(self, message: impl fmt::Display) -> anyhow::Error {
        Failure(self, message.to_string()).into()
    }

    /// By the outermost cause that tells.
    pub fn of(error: &anyhow::Error) -> Self {
        error.chain().find_map(Self::of_cause).unwrap_or(Self::Failed)
    }

    /// Gives this status to an error that has none.
    pub fn by_default(self, error: anyhow::Error) -> anyhow::Error {
        if Self::of(&error) == Self::Failed { self.because(format!("{error:#}")) } else { error }
    }

    pub fn of_cause(cause: &(dyn Error + 'static)) -> Option<Self> {
        if let Some(Failure(status, _)) = cause.downcast_ref() {
            return Some(*status);
        }
        if let Some(error) = cause.downcast_ref::<bifolio::Error>() {
            return Self::of_cause(&bifolio_store::Error::from(error.clone()));
        }
        if let Some(error) = cause.downcast_ref::<bifolio_store::Error>() {
            use bifolio_store::ErrorKind::*;
            return Some(match error.kind() {
                InvalidInput => Self::Usage,
                Corrupt => Self::Damaged,
                Unsupported | LimitExceeded => Self::Unsupported,
                Io(_) => Self::Storage,
                Fenced | Vacuumed | Superseded | Conflict => Self::Conflict,
                _ => Self::Failed,
            });
        }
        if let Some(error) = cause.downcast_ref::<io::Error>() {
            // Those that don't come from the system come from a decoder.
            let is_system = error.raw_os_error().is_some();
            return Some(if is_system { Self::Storage } else { Self::BadInput });
        }
        cause.is::<crate::input::Misfit>().then_some(Self::BadInput)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
struct Failure(Status, String);

/// Whether the reader of the output has seen enough, as `head` has.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// The error and its causes, less those whose text a wrapper has quoted already.
pub fn message(error: &anyhow::Error) -> String {
    error.chain().map(ToString::to_string).fold(String::new(), |message, cause| match message {
        _ if message.is_empty() => cause,
        _ if message.ends_with(&cause) => message,
        _ => format!("{message}: {cause}"),
    })
}
