//! Writes a local file so that it appears whole or not at all.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tempfile::TempPath;

/// What a file is called while it is being written.
#[derive(Clone, Copy, PartialEq)]
pub enum Staging {
    /// It has a hidden name beside its target.
    Hidden,
    /// It has no name, so that not even a kill leaves it behind. Where the system has no such
    /// files, it is hidden.
    Unnamed,
}

/// A file in its target's folder, which replaces the target on [`Self::commit`]. Dropping it deletes it.
pub struct AtomicFile {
    file: BufWriter<File>,
    hidden_name: Option<TempPath>,
    folder: PathBuf,
    target: PathBuf,
    /// What was at the target when writing began.
    replaced: Option<Metadata>,
}

impl AtomicFile {
    pub fn create(path: &Path, staging: Staging) -> io::Result<Self> {
        let target = follow_links(path)?;
        let replaced = replaceable(&target)?;
        let folder = target.parent().ok_or_else(not_regular)?.to_owned();

        let mut options = File::options();
        options.write(true);
        if replaced.is_some() {
            // The file that it replaces may be private.
            system::keep_private(&mut options);
        }
        let unnamed = match staging {
            Staging::Unnamed => unnamed::create(&folder, options.clone()),
            Staging::Hidden => None,
        };
        let (file, hidden_name) = match unnamed {
            Some(file) => (file, None),
            None => {
                let create = |path: &Path| options.create_new(true).open(path);
                let (file, name) = hidden_names().make_in(&folder, create)?.into_parts();
                (file, Some(name))
            }
        };
        let file = BufWriter::with_capacity(64 << 10, file);
        Ok(Self { file, hidden_name, folder, target, replaced })
    }

    pub fn write(&mut self, parts: &[Bytes]) -> io::Result<()> {
        parts.iter().try_for_each(|part| self.file.write_all(part))
    }

    /// Makes what is written so far last under the hidden name.
    pub fn sync(&mut self) -> io::Result<()> {
        self.file.flush()?;
        self.file.get_ref().sync_data()?;
        sync_names(&self.folder);
        Ok(())
    }

    /// Syncs it, and leaves it there if it is dropped.
    pub fn keep(&mut self) -> io::Result<()> {
        self.sync()?;
        self.hidden_name.iter_mut().for_each(|name| name.disable_cleanup(true));
        Ok(())
    }

    /// An error means that the target is as it was.
    pub fn commit(self) -> io::Result<()> {
        let file = self.file.into_inner()?;
        // Its permissions may have changed since writing began.
        if let Some(replaced) = replaceable(&self.target)?.or(self.replaced) {
            system::copy_owner(&replaced, &file);
            // After the owner, whose change clears the set-id bits.
            file.set_permissions(replaced.permissions())?;
        }
        file.sync_all()?;
        let hidden_name = match self.hidden_name {
            Some(name) => name,
            None => {
                let link = |path: &Path| unnamed::link(&file, path);
                hidden_names().make_in(&self.folder, link)?.into_temp_path()
            }
        };
        hidden_name.persist(&self.target)?;
        sync_names(&self.folder);
        Ok(())
    }
}

/// Makes a new name last. Not every folder can be opened and synced, and the file is in place either way.
fn sync_names(folder: &Path) {
    _ = File::open(folder).and_then(|folder| folder.sync_all());
}

fn hidden_names() -> tempfile::Builder<'static, 'static> {
    let mut names = tempfile::Builder::new();
    names.prefix(".bifolio-").suffix(".tmp");
    names
}

fn not_regular() -> io::Error {
    io::Error::other("it is not a regular file")
}

/// The absolute path that an ordinary write would go to, also through a link to a file that isn't there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match fs::canonicalize(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => match fs::read_link(&path) {
            // A loop of links is another kind of error, so this ends.
            Ok(link) => follow_links(&path.with_file_name(link)),
            Err(_) => Ok(path),
        },
        result => result,
    }
}

/// The file at `target`, if there is one. Renaming asks only the folder for permission, so this fails
/// where an ordinary write would.
fn replaceable(target: &Path) -> io::Result<Option<Metadata>> {
    let metadata = match fs::metadata(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        result => result?,
    };
    if !metadata.is_file() {
        return Err(not_regular());
    }
    if system::is_read_only(target) {
        let message = "permission denied: the file is read-only";
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, message));
    }
    Ok(Some(metadata))
}

#[cfg(unix)]
mod system {
    use std::fs::{File, Metadata, OpenOptions};
    use std::os::unix::fs::{MetadataExt, OpenOptionsExt, fchown};
    use std::path::Path;

    use rustix::fs::{Access, AtFlags, CWD, accessat};
    use rustix::io::Errno;

    pub fn keep_private(options: &mut OpenOptions) {
        options.mode(0o600);
    }

    pub fn is_read_only(path: &Path) -> bool {
        accessat(CWD, path, Access::WRITE_OK, AtFlags::EACCESS) == Err(Errno::ACCESS)
    }

    /// Copies each that is allowed: a member of a group may give a file to it, but only root to a user.
    pub fn copy_owner(from: &Metadata, to: &File) {
        _ = fchown(to, None, Some(from.gid()));
        _ = fchown(to, Some(from.uid()), None);
    }
}

#[cfg(not(unix))]
mod system {
    use std::fs::{File, Metadata, OpenOptions};
    use std::path::Path;

    pub fn keep_private(_: &mut OpenOptions) {}

    pub fn is_read_only(path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.permissions().readonly())
    }

    pub fn copy_owner(_: &Metadata, _: &File) {}
}

#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::os::fd::AsRawFd;
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::{Path, PathBuf};

    use rustix::fs::{AtFlags, CWD, OFlags, linkat};

    /// `None` if the file system has no such files, or there is no /proc to name one by.
    pub fn create(folder: &Path, mut options: OpenOptions) -> Option<File> {
        let file = options.custom_flags(OFlags::TMPFILE.bits() as i32).open(folder).ok()?;
        in_proc(&file).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(linkat(CWD, in_proc(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn in_proc(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod unnamed {
    use std::fs::{File, OpenOptions};
    use std::io;
    use std::path::Path;

    pub fn create(_: &Path, _: OpenOptions) -> Option<File> {
        None
    }

    pub fn link(_: &File, _: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
