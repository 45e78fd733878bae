//! A failure, as the class of exception that DuckDB is to raise and its message.

use std::fmt::Display;

use arrow_schema::ArrowError;
use libduckdb_sys::v2::DUCKDB_V2_ERROR as Code;

pub type Result<T> = std::result::Result<T, Error>;

pub struct Error {
    pub code: Code,
    pub message: String,
}

impl Error {
    pub fn invalid(message: impl Display) -> Self {
        Self { code: Code::DUCKDB_V2_ERROR_INPUT_INVALID, message: message.to_string() }
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self { code: Code::DUCKDB_V2_ERROR_CONFIGURATION_PERMISSION, message: message.to_string() }
    }

    fn of_storage(message: impl Display) -> Self {
        Self { code: Code::DUCKDB_V2_ERROR_IO_GENERAL, message: message.to_string() }
    }

    /// Puts the place where it happened before the message.
    pub fn within(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl From<bifolio::Error> for Error {
    fn from(error: bifolio::Error) -> Self {
        match error.kind() {
            bifolio::ErrorKind::InvalidInput => Self::invalid(error),
            _ => Self::of_storage(error),
        }
    }
}

impl From<bifolio_store::Error> for Error {
    fn from(error: bifolio_store::Error) -> Self {
        match error.kind() {
            bifolio_store::ErrorKind::InvalidInput => Self::invalid(error),
            _ => Self::of_storage(error),
        }
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error)
    }
}
