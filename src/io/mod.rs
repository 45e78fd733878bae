//! Where bytes come from and go to: local files, memory, memory maps and object stores.

mod atomic_file;
mod atomic_writer;
mod destination;
mod local;
mod location;
#[cfg(feature = "object-store")]
mod remote;
mod requests;
mod source;

pub use atomic_writer::AtomicWriter;
pub use destination::Destination;
pub use location::Location;
#[cfg(feature = "object-store")]
pub use remote::RemoteOptions;
pub use requests::Requests;
pub use source::{IoStats, Source, Tuning};
