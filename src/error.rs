//! The crate's one error type.

use std::fmt::{self, Display};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use arrow_schema::ArrowError;

/// The result of any operation of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller's: an unknown column, a row out of range, a batch of another schema.
    InvalidInput,
    /// The file's: it is damaged, or no Bifolio file.
    Corrupt,
    /// This release's: the file needs a newer one.
    Unsupported,
    /// The data is larger than a documented limit allows.
    LimitExceeded,
    /// The system's: the storage failed, a deadline passed, memory ran out or the call was interrupted.
    Io(io::ErrorKind),
}

/// A failure, with a message that names the cause and the place.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    /// The length of the message's end that is left without the columns and rows before it.
    cause_len: usize,
    rows: Option<Range<u64>>,
    shard: Option<u64>,
}

impl Error {
    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The [id](crate::Shard::id) of the dataset's shard that it is about, if it is about one.
    #[doc(hidden)]
    pub fn shard(&self) -> Option<u64> {
        self.0.shard
    }

    pub(crate) fn in_shard(mut self, id: u64) -> Self {
        Arc::make_mut(&mut self.0).shard = Some(id);
        self
    }

    #[cold]
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        let message = message.to_string();
        Self(Arc::new(Details { kind, cause_len: message.len(), message, rows: None, shard: None }))
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn corrupt(message: impl Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn limit(message: impl Display) -> Self {
        Self::new(ErrorKind::LimitExceeded, message)
    }

    /// Puts the place where it happened before the message.
    #[cold]
    pub(crate) fn within(mut self, place: impl Display) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("{place}: {}", details.message);
        self
    }

    /// Says which rows can't be read for it.
    #[cold]
    pub(crate) fn in_rows(mut self, rows: Range<u64>) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.cause_len = details.message.len();
        details.rows = Some(rows.clone());
        self.within(format!("rows {rows:?}"))
    }

    pub(crate) fn rows(&self) -> Option<Range<u64>> {
        self.0.rows.clone()
    }

    /// The message from after its rows on.
    pub(crate) fn cause(&self) -> &str {
        &self.0.message[self.0.message.len() - self.0.cause_len..]
    }
}

/// Returns a [`ErrorKind::Corrupt`] error unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::Error::corrupt(format_args!($($message)+)));
        }
    };
}
pub(crate) use ensure;

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.kind, self.0.message)
    }
}

// The message holds its cause's text already, so a chain would print it twice.
impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io(error.kind()), error)
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
