//! What lies in a local folder or under a prefix of a bucket.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::SystemTime;

use super::Location;
use crate::{Error, Result, check_interrupt};

/// A file under a folder, with the size and the time that tell whether it has been replaced.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Entry {
    /// From the folder down, with `/` between its parts.
    pub name: String,
    pub size: u64,
    pub modified: SystemTime,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    File,
    Folder,
    /// A bucket has no folders, so its prefixes are of this kind too.
    Absent,
}

/// Such as what a writer hasn't finished.
fn is_hidden(name: &str) -> bool {
    name.starts_with(['.', '_'])
}

impl Location {
    /// Whatever can't be seen counts as absent, since opening it says why.
    pub(crate) fn kind(&self) -> Kind {
        #[cfg(feature = "object-store")]
        if self.is_remote() {
            use object_store::ObjectStoreExt;
            let head = self.request(|store, path| async move { store.head(&path).await });
            return crate::block_on(head).map_or(Kind::Absent, |_| Kind::File);
        }
        match self.as_path().map(fs::metadata) {
            Some(Ok(metadata)) if metadata.is_dir() => Kind::Folder,
            Some(Err(_)) => Kind::Absent,
            _ => Kind::File,
        }
    }

    /// The files up to `depth` parts under it that aren't hidden, and whose names are wanted, in order.
    pub(crate) fn entries(
        &self,
        depth: usize,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        #[cfg(feature = "object-store")]
        if self.is_remote() {
            entries = without_markers(&self.objects()?);
            entries.retain(|it| !it.name.split('/').any(is_hidden) && is_wanted(&it.name));
        }
        if let Some(path) = self.as_path() {
            // A relative pattern may start in the working folder.
            let path = if path.as_os_str().is_empty() { Path::new(".") } else { path };
            walk(path, Path::new(""), depth, is_wanted, &mut entries)?;
        }
        entries.sort_unstable();
        Ok(entries)
    }

    #[cfg(feature = "object-store")]
    fn objects(&self) -> Result<Vec<Entry>> {
        use futures::TryStreamExt;
        crate::block_on(self.request(|store, prefix| {
            let objects = store.list(Some(&prefix)).map_ok(move |object| {
                let parts = object.location.prefix_match(&prefix).into_iter().flatten();
                let name = Vec::from_iter(parts.map(|part| part.as_ref().to_owned())).join("/");
                Entry { name, size: object.size, modified: object.last_modified.into() }
            });
            objects.try_filter(|entry| std::future::ready(!entry.name.is_empty())).try_collect()
        }))
    }

    /// Deletes the file `name` under this folder, and the folders between the two that it leaves empty.
    pub(crate) fn delete(&self, name: &str) -> Result<()> {
        #[cfg(feature = "object-store")]
        if self.is_remote() {
            use object_store::ObjectStoreExt;
            let file = self.join(name);
            return crate::block_on(
                file.request(|store, path| async move { store.delete(&path).await }),
            );
        }
        let Some(folder) = self.as_path() else { return Ok(()) };
        let file = folder.join(name);
        fs::remove_file(&file).map_err(|error| at(&file, error))?;
        let mut between = file.ancestors().skip(1).take(name.matches('/').count());
        _ = between.try_for_each(fs::remove_dir);
        Ok(())
    }
}

/// Some tools mark a folder with an empty object, whose final `/` the listing drops.
#[cfg(feature = "object-store")]
fn without_markers(objects: &[Entry]) -> Vec<Entry> {
    let folders = objects.iter().flat_map(|object| Path::new(&object.name).ancestors().skip(1));
    let folders = std::collections::HashSet::<&Path>::from_iter(folders);
    let is_marker = |it: &Entry| it.size == 0 && folders.contains(Path::new(&it.name));
    objects.iter().filter(|object| !is_marker(object)).cloned().collect()
}

/// Lists the folder at `path`, which is at `relative` under the first.
///
/// A name is judged before anything else is asked of it, since what is hidden may be unreadable or
/// gone by then. `walkdir` follows a link and opens a folder before its filter sees them.
fn walk(
    path: &Path,
    relative: &Path,
    depth: usize,
    is_wanted: &dyn Fn(&str) -> bool,
    out: &mut Vec<Entry>,
) -> Result<()> {
    let children = fs::read_dir(path).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    for child in children.map_err(|error| at(path, error))? {
        check_interrupt()?;
        let relative = relative.join(child.file_name());
        let name = relative.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        if is_hidden(&child.file_name().to_string_lossy()) {
            continue;
        }
        let may_be_entered = depth > 1 && !child.file_type().is_ok_and(|kind| kind.is_file());
        let is_wanted_file = is_wanted(&name);
        if !may_be_entered && !is_wanted_file {
            continue;
        }
        // A loop of links ends here, at the system's limit on those in one path. So does a broken link, as
        // it may be one to a folder of shards.
        let path = child.path();
        let metadata = fs::metadata(&path).map_err(|error| at(&path, error))?;
        if metadata.is_dir() && may_be_entered {
            walk(&path, &relative, depth - 1, is_wanted, out)?;
        } else if metadata.is_file() && is_wanted_file {
            if relative.to_str().is_none() {
                return Err(at(
                    &path,
                    io::Error::new(ErrorKind::InvalidFilename, "its name isn't UTF-8"),
                ));
            }
            out.push(Entry { name, size: metadata.len(), modified: metadata.modified()? });
        }
    }
    Ok(())
}

fn at(path: &Path, error: io::Error) -> Error {
    Error::from(error).within(path.display())
}
