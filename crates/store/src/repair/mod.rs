//! Mends a store that has damaged or missing objects. Each step needs those before it.
//!
//! ```text
//! records (manifests and lists) -> log -> data files -> files that nothing names any more
//! ```

mod data;
mod records;
mod site;
mod slots;

use std::io;
use std::sync::Arc;

use bifolio::Location;

pub use self::site::Repair;
use self::site::Site;
use crate::files::Catalog;
use crate::storage::{self, DryRun, MANIFEST_COPIES, MANIFESTS, Storage};
use crate::{Error, Result, StoreOptions};

/// Mends a store, also one that doesn't open, and tells what was wrong and what is lost. With
/// [read-only](StoreOptions::read_only) options it is a dry run, which tells the same and changes nothing.
///
/// It keeps all that is sound, moves what is damaged to the folder `set-aside`, and deletes nothing. No other
/// process may use the store meanwhile. It reads every byte of the tables and their tags.
///
/// ```
/// use bifolio_store::{Store, StoreOptions, repair};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path();
/// Store::open(path, StoreOptions::default())?.close()?;
/// std::fs::write(path.join("manifest/00000000000000000001"), "damage")?;
///
/// assert_eq!(repair(path, StoreOptions::default())?[0].lost_rows, Some(0));
/// assert!(Store::open(path, StoreOptions::default())?.verify()?.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn repair(location: impl Into<Location>, options: StoreOptions) -> Result<Vec<Repair>> {
    let location = location.into();
    let run = || {
        // A mistyped path shouldn't get a store's folders.
        let storage: Arc<dyn Storage> = storage::connect(location.clone(), true)?.into();
        if storage.numbers(MANIFESTS, 0)?.is_empty()
            && storage.numbers(MANIFEST_COPIES, 0)?.is_empty()
        {
            let message = "there is no store, or it has lost all of its manifests";
            return Err(Error::from(io::Error::new(io::ErrorKind::NotFound, message)));
        }
        match options.read_only {
            true => repair_in(Arc::new(DryRun::new(storage)), options),
            false => repair_in(storage::connect(location.clone(), false)?.into(), options),
        }
    };
    run().map_err(|error| error.within(&location))
}

pub(crate) fn repair_in(storage: Arc<dyn Storage>, options: StoreOptions) -> Result<Vec<Repair>> {
    let mut site = Site::new(Arc::new(Catalog::new(storage, options)));
    let records = records::mend(&mut site)?;
    slots::mend(&mut site)?;
    if records.has_lost_last {
        slots::admit_logged_rows(&mut site)?;
    }
    data::mend(&mut site)?;
    if records.has_lost_any {
        data::set_unnamed_aside(&mut site, records.has_lost_entries)?;
    }
    Ok(site.repairs)
}
