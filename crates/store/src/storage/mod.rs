//! All that a store needs from outside: storage, a clock and randomness. A simulation stands in for them.

mod backend;
mod dry_run;
mod keys;
mod local;
mod remote;

pub use backend::{Claim, NewFile, Object, PREFIX_LEN, Storage};
use bifolio::Location;
pub use dry_run::DryRun;
pub use keys::{
    DATA, FLOORS, LIST_COPIES, LISTS, LOG, MANIFEST_COPIES, MANIFESTS, SET_ASIDE, is_temporary,
    number_of, numbered,
};

/// Unless it is `read_only`, this prepares the place for writing.
pub fn connect(location: Location, read_only: bool) -> crate::Result<Box<dyn Storage>> {
    Ok(match location.as_path() {
        Some(path) => Box::new(local::Local::open(path, read_only)?),
        None => Box::new(remote::Remote::open(location, read_only)?),
    })
}
