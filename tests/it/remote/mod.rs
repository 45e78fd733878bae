//! Files in object stores.

mod faults;
mod requests;
#[cfg(feature = "cloud")]
mod s3;
mod store;
