//! Failures as a status and a text.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::{io, ptr};

use arrow_schema::ArrowError;
use bifolio::ErrorKind;
use bifolio_ffi::catch_panic;

pub type Result<T> = std::result::Result<T, Error>;

/// How a call ended. A later release may add failures, so take any other value for one.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum BifolioStatus {
    /// The call succeeded.
    Ok = 0,
    /// An argument is wrong, such as an unknown column or a row that is out of range.
    InvalidInput = 1,
    /// The file is damaged, or is no Bifolio file.
    Corrupt = 2,
    /// The file needs a newer release.
    Unsupported = 3,
    /// The data is larger than a documented limit allows.
    LimitExceeded = 4,
    /// There is no such file or folder.
    NotFound = 5,
    /// The storage failed, memory ran out, or the caller's stream reported an error.
    Io = 6,
    /// Bifolio has a bug.
    Internal = 7,
}

pub struct Error {
    pub status: BifolioStatus,
    pub message: CString,
}

impl Error {
    pub fn new(status: BifolioStatus, message: impl Display) -> Self {
        // A name in a file may have a zero byte, which would end the text.
        let message = message.to_string().replace('\0', "\\0");
        Self { status, message: CString::new(message).unwrap_or_default() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(BifolioStatus::InvalidInput, message)
    }
}

impl From<bifolio::Error> for Error {
    fn from(error: bifolio::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::InvalidInput => BifolioStatus::InvalidInput,
            ErrorKind::Corrupt => BifolioStatus::Corrupt,
            ErrorKind::Unsupported => BifolioStatus::Unsupported,
            ErrorKind::LimitExceeded => BifolioStatus::LimitExceeded,
            ErrorKind::Io(io::ErrorKind::NotFound) => BifolioStatus::NotFound,
            _ => BifolioStatus::Io,
        };
        Self::new(status, error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::invalid(error)
    }
}

thread_local! {
    static LAST_ERROR: RefCell<Option<CString>> = const { RefCell::new(None) };
}

/// Runs `work`, and turns a panic into an error.
pub fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).map_err(|message| Error::new(BifolioStatus::Internal, message))?
}

/// Runs the body of an exported function, and keeps its error for `bifolio_last_error`.
pub fn status_of(work: impl FnOnce() -> Result<()>) -> BifolioStatus {
    let Err(Error { status, message }) = guarded(work) else { return BifolioStatus::Ok };
    // A thread that is exiting has nowhere to keep it.
    _ = LAST_ERROR.try_with(|last| last.replace(Some(message)));
    status
}

/// The message of the last call that failed on this thread, or NULL if none has. It is valid until the
/// next call fails on this thread.
#[unsafe(no_mangle)]
pub extern "C" fn bifolio_last_error() -> *const c_char {
    let message = LAST_ERROR.try_with(|last| last.borrow().as_ref().map(|text| text.as_ptr()));
    message.ok().flatten().unwrap_or(ptr::null())
}
