//! A store in a local folder.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use bifolio::{Location, check_interrupt};
use bytes::Bytes;

use super::{
    DATA, FLOORS, LIST_COPIES, LISTS, LOG, MANIFEST_COPIES, MANIFESTS, NewFile, Object, PREFIX_LEN,
    SET_ASIDE, Storage,
};
use crate::{Error, Result};

pub struct Local(PathBuf);

/// Makes the names in a folder last.
#[cfg(not(windows))]
fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

/// Makes the names in a folder last, on a file system that can.
#[cfg(windows)]
fn sync_folder(folder: &Path) -> io::Result<()> {
    use std::os::windows::fs::OpenOptionsExt;

    // A folder opens only with this flag. Flushing needs a right to write, and this is the least one.
    const FILE_FLAG_BACKUP_SEMANTICS: u32 = 0x0200_0000;
    const FILE_ADD_SUBDIRECTORY: u32 = 0x4;
    const ERROR_INVALID_FUNCTION: i32 = 1;

    let mut options = File::options();
    options.access_mode(FILE_ADD_SUBDIRECTORY).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    match options.open(folder)?.sync_all() {
        Err(error) if error.raw_os_error() == Some(ERROR_INVALID_FUNCTION) => Ok(()),
        result => result,
    }
}

/// It looks first, as opening a named pipe or reading a device can go on for ever.
fn read(path: &Path, most: u64) -> io::Result<Bytes> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        let kind = if metadata.is_dir() { ErrorKind::IsADirectory } else { ErrorKind::NotSeekable };
        return Err(io::Error::new(kind, "it is not a regular file"));
    }
    let mut content = Vec::new();
    content.try_reserve_exact(metadata.len().min(most) as usize)?;
    File::open(path)?.take(most).read_to_end(&mut content)?;
    Ok(content.into())
}

fn unless_absent<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Local {
    pub fn open(path: &Path, read_only: bool) -> Result<Self> {
        let local = Self(std::path::absolute(path)?);
        if !read_only {
            local.at("", |root| {
                let missing = root.ancestors().take_while(|folder| !folder.exists()).count();
                for folder in [MANIFESTS, FLOORS, LOG, DATA, LISTS, MANIFEST_COPIES, LIST_COPIES] {
                    fs::create_dir_all(root.join(folder))?;
                }
                root.ancestors().take(missing + 1).try_for_each(sync_folder)
            })?;
        }
        Ok(local)
    }

    /// Runs `work` on the path of a key, which its error then names.
    fn at<T>(&self, key: &str, work: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        check_interrupt()?;
        // Some keys come from stored records, which may be a stranger's.
        if !Path::new(key).components().all(|part| matches!(part, Component::Normal(_))) {
            return Err(Error::corrupt(format!("the name {key:?} leads out of the store")));
        }
        let path = if key.is_empty() { self.0.clone() } else { self.0.join(key) };
        work(&path).map_err(|error| Error::from(error).within(path.display()))
    }
}

impl Storage for Local {
    fn create(&self, key: &str, parts: &[Bytes]) -> Result<bool> {
        self.at(key, |path| {
            let folder = path.parent().unwrap_or(path);
            if key.starts_with(SET_ASIDE) {
                fs::create_dir_all(folder)?;
                sync_folder(&self.0)?;
            }
            let mut name = tempfile::Builder::new();
            name.prefix(".bifolio-").suffix(".tmp");
            let mut file = name.make_in(folder, |path| File::create_new(path))?;
            parts.iter().try_for_each(|part| file.write_all(part))?;
            file.as_file().sync_all()?;
            let is_new = match file.persist_noclobber(path) {
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => false,
                result => result.map(|_| true)?,
            };
            // Also if it was there, as that may be from a try of ours that failed at this step.
            sync_folder(folder).map(|()| is_new)
        })
    }

    fn sync(&self, folder: &str) -> Result<()> {
        self.at(folder, sync_folder)
    }

    fn changed_at(&self, folder: &str) -> Result<Option<SystemTime>> {
        self.at(folder, |path| unless_absent(path.metadata().and_then(|it| it.modified())))
    }

    fn get_each(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        keys.iter().map(|key| self.at(key, |path| unless_absent(read(path, u64::MAX)))).collect()
    }

    fn get_prefixes(&self, keys: &[String]) -> Result<Vec<Option<Bytes>>> {
        keys.iter().map(|key| self.at(key, |path| unless_absent(read(path, PREFIX_LEN)))).collect()
    }

    fn list(&self, folder: &str, after: &str) -> Result<Vec<Object>> {
        // A folder in place of the last slot or manifest must not pass for the end.
        let lists_folders = folder == LOG || folder == MANIFESTS;
        self.at(folder, |folder| {
            let mut objects = Vec::new();
            for entry in unless_absent(folder.read_dir())?.into_iter().flatten() {
                let entry = entry?;
                if let Some(name) = entry.file_name().to_str().filter(|&name| name > after)
                    && let Some(metadata) = unless_absent(entry.metadata())?
                    && (lists_folders || !metadata.is_dir())
                {
                    let modified = metadata.modified()?;
                    objects.push(Object { name: name.into(), size: metadata.len(), modified });
                }
            }
            Ok(objects)
        })
    }

    fn delete(&self, keys: &[String]) -> Result<()> {
        let remove = |path: &Path| unless_absent(fs::remove_file(path)).map(drop);
        keys.iter().try_for_each(|key| self.at(key, remove))
    }

    fn write_file(&self, key: &str, file: NewFile) -> Result<()> {
        file.write_to(self.0.join(key).into())?;
        // A file's writer reports nothing once the file is in place, but a commit relies on its name.
        self.at(key, |path| sync_folder(path.parent().unwrap_or(path)))
    }

    fn locate(&self, key: &str) -> Location {
        self.0.join(key).into()
    }
}
