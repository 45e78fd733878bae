//! Which .bfo files lie under a folder or a prefix.

use std::fs::{self, DirEntry};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bifolio::Location;
use datafusion::common::exec_err;
use datafusion::error::{DataFusionError, Result};
use futures::TryStreamExt;

use crate::{blocking, external};

pub const EXTENSION: &str = ".bfo";

/// A name within the folder, with the size and the time that tell whether it has been replaced.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Listed {
    pub name: String,
    size: u64,
    modified: SystemTime,
}

/// The .bfo files at any depth that aren't hidden, by name.
pub async fn list(folder: &Location) -> Result<Vec<Listed>> {
    let mut files = match folder.as_path().map(Path::to_owned) {
        Some(path) => blocking(move || list_folder(&path, PathBuf::new())).await?,
        None => list_prefix(folder).await?,
    };
    files.sort();
    Ok(files)
}

/// Such as what a writer hasn't finished.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

async fn list_prefix(folder: &Location) -> Result<Vec<Listed>> {
    let listing = folder.request(|store, prefix| async move {
        let listed = store.list(Some(&prefix)).map_ok(|object| {
            let parts = object.location.prefix_match(&prefix).into_iter().flatten();
            let name = Vec::from_iter(parts.map(|part| part.as_ref().to_owned())).join("/");
            Listed { name, size: object.size, modified: object.last_modified.into() }
        });
        listed.try_collect().await
    });
    let mut files: Vec<Listed> = listing.await.map_err(external)?;
    files.retain(|file| file.name.ends_with(EXTENSION) && !file.name.split('/').any(is_hidden));
    Ok(files)
}

/// Lists the folder at `path`, which is at `relative` within the table's.
///
/// A name is judged before anything else is asked of it, since what is hidden may be unreadable or
/// gone by then. `walkdir` follows a link and opens a folder before its filter sees them.
fn list_folder(path: &Path, relative: PathBuf) -> Result<Vec<Listed>> {
    let entries = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut files = Vec::new();
    for entry in entries.map_err(|error| unreadable(path, error))? {
        let name = entry.file_name();
        let has_extension = name.to_string_lossy().ends_with(EXTENSION);
        if is_hidden(&name.to_string_lossy()) || (!has_extension && is_plain_file(&entry)) {
            continue;
        }
        let path = entry.path();
        let relative = relative.join(&name);
        // A loop of links ends here, at the system's limit on those in one path.
        let metadata = fs::metadata(&path).map_err(|error| unreadable(&path, error))?;
        if metadata.is_dir() {
            files.extend(list_folder(&path, relative)?);
        } else if metadata.is_file() && has_extension {
            let Ok(name) = relative.into_os_string().into_string() else {
                return exec_err!("the name of {path:?} isn't UTF-8");
            };
            files.push(Listed { name, size: metadata.len(), modified: metadata.modified()? });
        }
    }
    Ok(files)
}

/// Not a folder, nor a link that may lead to one.
fn is_plain_file(entry: &DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_file())
}

fn unreadable(path: &Path, error: io::Error) -> DataFusionError {
    external(io::Error::new(error.kind(), format!("{}: {error}", path.display())))
}
