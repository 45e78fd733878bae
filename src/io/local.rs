//! Local files: mapped for reading, and written so that they appear whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::NamedTempFile;

/// Opens a regular file. It looks first, as opening a named pipe or a device can wait for ever.
pub fn open(path: &Path) -> io::Result<File> {
    let metadata = fs::metadata(path)?;
    if metadata.is_file() {
        return File::open(path);
    }
    let kind =
        if metadata.is_dir() { io::ErrorKind::IsADirectory } else { io::ErrorKind::NotSeekable };
    Err(io::Error::new(kind, "it is not a regular file"))
}

#[allow(unsafe_code)]
pub fn map(file: &File) -> io::Result<Bytes> {
    // SAFETY: a map is sound as long as nobody changes the file in place. Our writer never does, and
    // `ReaderOptions::mmap` makes the caller vouch for others.
    Ok(Bytes::from_owner(unsafe { memmap2::Mmap::map(file)? }))
}

/// A hidden file beside its target, which it replaces on [`Self::commit`]. Dropping it deletes it.
pub struct AtomicFile {
    file: BufWriter<NamedTempFile>,
    target: PathBuf,
}

impl AtomicFile {
    pub fn create(path: &Path) -> io::Result<Self> {
        // Through a symbolic link, as an ordinary write would go.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let existing = fs::metadata(&target).ok();
        let folder =
            target.parent().filter(|_| existing.as_ref().is_none_or(fs::Metadata::is_file));
        let folder = folder.ok_or_else(|| io::Error::other("it is not a regular file"))?;
        let create = |path: &Path| File::options().write(true).create_new(true).open(path);
        let file =
            tempfile::Builder::new().prefix(".bifolio-").suffix(".tmp").make_in(folder, create)?;
        if let Some(existing) = existing {
            file.as_file().set_permissions(existing.permissions())?;
        }
        Ok(Self { file: BufWriter::with_capacity(64 << 10, file), target })
    }

    pub fn write(&mut self, parts: &[Bytes]) -> io::Result<()> {
        parts.iter().try_for_each(|part| self.file.write_all(part))
    }

    pub fn commit(self) -> io::Result<()> {
        let file = self.file.into_inner()?;
        file.as_file().sync_all()?;
        file.persist(&self.target)?;
        // The new name lasts only once its folder is synced, which Windows has no call for.
        match self.target.parent() {
            Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
            _ => Ok(()),
        }
    }
}
