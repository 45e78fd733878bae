//! Raises the exceptions of `bifolio/errors.py`.

use std::io;

use bifolio::{Error, ErrorKind};
use pyo3::{PyErr, PyResult, import_exception};

import_exception!(bifolio.errors, CorruptionError);
import_exception!(bifolio.errors, InvalidInputError);
import_exception!(bifolio.errors, LimitError);
import_exception!(bifolio.errors, NotFoundError);
import_exception!(bifolio.errors, StorageError);
import_exception!(bifolio.errors, UnsupportedError);

pub fn invalid(message: impl ToString) -> PyErr {
    InvalidInputError::new_err(message.to_string())
}

pub trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T, Error> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            let raise = match (error.kind(), error.io_kind()) {
                (ErrorKind::Corrupt, _) => CorruptionError::new_err,
                (ErrorKind::Unsupported, _) => UnsupportedError::new_err,
                (ErrorKind::LimitExceeded, _) => LimitError::new_err,
                (_, Some(io::ErrorKind::NotFound)) => NotFoundError::new_err,
                (_, Some(_)) => StorageError::new_err,
                _ => InvalidInputError::new_err::<String>,
            };
            raise(error.to_string())
        })
    }
}
