//! The crate's one error type.

use std::fmt::{self, Display};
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
    /// The storage's. [`Error::io_kind`] tells more.
    Io,
}

/// A failure, with a message that names the cause and the place.
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    source: Option<Arc<std::io::Error>>,
}

impl Error {
    /// Whose fault this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The kind of I/O failure, if that is what this is.
    pub fn io_kind(&self) -> Option<std::io::ErrorKind> {
        self.0.source.as_ref().map(|source| source.kind())
    }

    #[cold]
    fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), source: None }))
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

// The message holds the source's text already, so a chain would print it twice.
impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(source: std::io::Error) -> Self {
        let message = source.to_string();
        Self(Arc::new(Details { kind: ErrorKind::Io, message, source: Some(Arc::new(source)) }))
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
