//! Raises the exceptions of `bifolio/errors.py`.

use std::io;

use bifolio_store::ErrorKind;
use pyo3::{PyErr, PyResult, Python, import_exception};

macro_rules! exceptions {
    ($($class:ident),*) => {
        $(import_exception!(bifolio.errors, $class);)*

        /// Imports the classes, which otherwise happens when each is first raised.
        pub fn preload(py: Python) {
            $(py.get_type::<$class>();)*
        }
    };
}
exceptions! {
    ConflictError,
    CorruptionError,
    Error,
    ExistsError,
    FencedError, InvalidInputError, InvalidTypeError, LimitError,
    NotFoundError, OutOfMemoryError, OutOfRangeError, StorageError, TimedOutError, UnsupportedError,
    VacuumedError
}

pub fn invalid(message: impl ToString) -> PyErr {
    InvalidInputError::new_err(message.to_string())
}

pub fn wrong_type(message: String) -> PyErr {
    InvalidTypeError::new_err(message)
}

pub fn out_of_memory() -> PyErr {
    OutOfMemoryError::new_err("the process is out of memory")
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

/// A file's error converts to a store's, which has more kinds.
impl<T, E: Into<bifolio_store::Error>> OrRaise<T> for Result<T, E> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(E::into).map_err(|error| {
            let raise = match error.kind() {
                ErrorKind::InvalidInput => InvalidInputError::new_err,
                ErrorKind::Corrupt => CorruptionError::new_err,
                ErrorKind::Unsupported => UnsupportedError::new_err,
                ErrorKind::LimitExceeded => LimitError::new_err,
                ErrorKind::Io(io::ErrorKind::NotFound) => NotFoundError::new_err,
                ErrorKind::Io(io::ErrorKind::AlreadyExists) => ExistsError::new_err,
                ErrorKind::Io(io::ErrorKind::TimedOut) => TimedOutError::new_err,
                ErrorKind::Io(io::ErrorKind::OutOfMemory) => OutOfMemoryError::new_err,
                ErrorKind::Io(_) => StorageError::new_err,
                ErrorKind::Conflict => ConflictError::new_err,
                ErrorKind::Fenced => FencedError::new_err,
                ErrorKind::Vacuumed => VacuumedError::new_err,
                _ => Error::new_err::<String>,
            };
            raise(error.to_string())
        })
    }
}
