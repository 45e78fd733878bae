//! Where bytes come from and go to: local files, memory, memory maps and object stores.

mod atomic_file;
mod atomic_writer;
mod descriptors;
mod destination;
mod folder;
mod local;
mod location;
mod read_at;
#[cfg(feature = "object-store")]
mod remote;
mod requests;
mod source;

pub use atomic_writer::AtomicWriter;
pub use destination::{Destination, Then};
pub use folder::{Entry, Kind};
pub use local::replaced;
pub use location::Location;
pub use read_at::ReadAt;
#[cfg(feature = "object-store")]
pub use remote::RemoteOptions;
pub use requests::Requests;
pub use source::{Counters, IoStats, Source, Tuning};
