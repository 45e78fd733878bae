//! The crate's one error type.

use std::fmt::Display;
use std::io;

use arrow_schema::ArrowError;

/// The result of any operation of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An unknown table or column, a type that conflicts with its table's, a store that is read-only.
    InvalidInput,
    /// Something in the store is damaged or missing.
    Corrupt,
    /// The store needs a newer release, or its server can't create an object only if it is absent.
    Unsupported,
    /// The data is larger than a documented limit allows.
    LimitExceeded,
    /// The storage failed, or the deadline passed.
    Io(io::ErrorKind),
    /// Another process has become the store's streaming writer, or has deleted the store and made it again.
    Fenced,
    /// A vacuum has removed the version or the staged files that were needed.
    Vacuumed,
    /// A run lost to another, or its query is no longer its table's.
    Superseded,
    /// Another process changed the table in a way that this change can't follow. Nothing was changed.
    Conflict,
}

/// A failure, with a message that names the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// What kind of failure this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn corrupt(message: impl Display) -> Self {
        Self::new(ErrorKind::Corrupt, message)
    }

    pub(crate) fn missing(key: &str) -> Self {
        Self::corrupt(format!("{key} is missing"))
    }

    pub(crate) fn unsupported(message: impl Display) -> Self {
        Self::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn no_column(name: &str) -> Self {
        Self::invalid(format!("there is no column {name:?}"))
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn vacuumed(version: u64) -> Self {
        Self::new(ErrorKind::Vacuumed, format!("version {version} has been removed by a vacuum"))
    }

    pub(crate) fn is_corrupt(&self) -> bool {
        self.kind == ErrorKind::Corrupt
    }

    pub(crate) fn is_not_found(&self) -> bool {
        self.kind == ErrorKind::Io(io::ErrorKind::NotFound)
    }

    pub(crate) fn is_vacuumed(&self) -> bool {
        self.kind == ErrorKind::Vacuumed
    }

    pub(crate) fn is_out_of_space(&self) -> bool {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        matches!(self.kind, ErrorKind::Io(StorageFull | QuotaExceeded | FileTooLarge))
    }

    /// Puts the place where it happened before the message.
    pub(crate) fn within(self, place: impl Display) -> Self {
        Self::new(self.kind, format_args!("{place}: {self}"))
    }

    /// Says what a failure of the storage means during a write of rows.
    pub(crate) fn in_doubt(self) -> Self {
        match self.kind {
            ErrorKind::Io(_) => self.within("the rows may or may not be stored"),
            _ => self,
        }
    }

    /// The same, unless it names the table already.
    pub(crate) fn in_table_once(self, table: &str) -> Self {
        if self.message.starts_with(&format!("table {table:?}")) {
            self
        } else {
            self.in_table(table)
        }
    }

    pub(crate) fn in_table(self, table: &str) -> Self {
        self.within(format_args!("table {table:?}"))
    }
}

impl From<bifolio::Error> for Error {
    fn from(error: bifolio::Error) -> Self {
        let kind = match error.kind() {
            bifolio::ErrorKind::Io(kind) => ErrorKind::Io(kind),
            bifolio::ErrorKind::Corrupt => ErrorKind::Corrupt,
            bifolio::ErrorKind::Unsupported => ErrorKind::Unsupported,
            bifolio::ErrorKind::LimitExceeded => ErrorKind::LimitExceeded,
            _ => ErrorKind::InvalidInput,
        };
        Self::new(kind, error)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(ErrorKind::Io(error.kind()), error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error)
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}
