//! Where a command writes: a file or an object, which appears whole or not at all, or a pipe.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use arrow_schema::SchemaRef;
use bifolio::{AtomicWriter, DatasetWriterOptions, Location};

use super::print::escaped_on_terminal;
use super::{Batches, Writing, shards};
use crate::arguments::Storage;
use crate::exit::Status;
use crate::format::Compression;
use crate::remote;

pub struct Target {
    pub name: String,
    place: Place,
    writing: Writing,
    compression: Option<Compression>,
}

enum Place {
    StandardOutput,
    /// A named pipe or a device, which renaming would replace.
    Special(PathBuf),
    Stored(Location),
    Folder(Location, Box<DatasetWriterOptions>),
}

impl Target {
    pub fn new(
        argument: &str,
        writing: Writing,
        compression: Option<Compression>,
        storage: &Storage,
    ) -> Result<Self> {
        // Where these lead to a file, renaming would lose what the shell is appending to.
        if matches!(argument, "-" | "/dev/stdout" | "/dev/fd/1" | "/proc/self/fd/1") {
            if io::stdout().is_terminal() && (compression.is_some() || !writing.format.is_text()) {
                return Err(
                    Status::Usage.because("that isn't text, so send it to a file or a pipe")
                );
            }
            let name = "standard output".into();
            return Ok(Self { name, place: Place::StandardOutput, writing, compression });
        }
        let location = storage.locate(argument)?;
        if location.as_path().is_some_and(Path::is_dir) {
            return Err(Status::Usage.because(format!(
                "{location} is a folder; name a file in it, or pass --file-size or --partition-by"
            )));
        }
        let is_special = |path: &&Path| fs::metadata(path).is_ok_and(|m| !m.is_file());
        let place = match location.as_path().filter(is_special) {
            Some(path) => Place::Special(path.into()),
            None => Place::Stored(location.clone()),
        };
        Ok(Self { name: location.to_string(), place, writing, compression })
    }

    pub fn folder(
        argument: &str,
        writing: Writing,
        options: DatasetWriterOptions,
        storage: &Storage,
    ) -> Result<Self> {
        let location = storage.locate(argument)?;
        let options = Box::new(options.writing(writing.bifolio.clone()));
        Ok(Self {
            name: location.to_string(),
            place: Place::Folder(location, options),
            writing,
            compression: None,
        })
    }

    pub fn exists(&self) -> Result<bool> {
        if let Place::Folder(folder, _) = &self.place {
            let is_shard = |file: &Location| file.to_string().ends_with(".bfo");
            return Ok(folder.files()?.is_some_and(|files| files.iter().any(is_shard)));
        }
        let Place::Stored(location) = &self.place else { return Ok(false) };
        match location.as_path() {
            Some(path) => path.try_exists().with_context(|| self.name.clone()),
            None => {
                remote::exists(location).context("can't tell if it exists; --force skips asking")
            }
        }
    }

    pub fn is_standard_output(&self) -> bool {
        matches!(self.place, Place::StandardOutput)
    }

    /// Whether a write that fails leaves nothing behind.
    pub fn is_atomic(&self) -> bool {
        matches!(self.place, Place::Stored(_) | Place::Folder(..))
    }

    /// Returns the size.
    pub fn write(&self, schema: SchemaRef, batches: impl Batches) -> Result<u64> {
        let named = || self.name.clone();
        let location = match &self.place {
            Place::StandardOutput => {
                return self.write_to(escaped_on_terminal(io::stdout()), schema, batches);
            }
            Place::Special(path) => {
                let file = File::options().write(true).open(path).with_context(named)?;
                return self.write_to(escaped_on_terminal(file), schema, batches);
            }
            Place::Folder(folder, options) => {
                return shards::write(folder, *options.clone(), schema, batches);
            }
            Place::Stored(location) => location,
        };
        let mut file = AtomicWriter::create(location.clone())?;
        let size = self.write_to(&mut file, schema, batches)?;
        file.commit()?;
        Ok(size)
    }

    fn write_to(
        &self,
        out: impl Write + Send,
        schema: SchemaRef,
        batches: impl Batches,
    ) -> Result<u64> {
        let mut watched = Watched { out, size: 0, failure: None };
        let mut out = BufWriter::with_capacity(64 << 10, &mut watched);
        let written = match self.compression {
            None => self.writing.write(&mut out, schema, batches),
            Some(Compression::Gzip) => {
                let mut packer = flate2::write::GzEncoder::new(&mut out, Default::default());
                self.writing
                    .write(&mut packer, schema, batches)
                    .and_then(|()| Ok(packer.try_finish()?))
            }
            Some(Compression::Zstd) => {
                let mut packer = zstd::Encoder::new(&mut out, 0)?;
                packer.include_checksum(true)?;
                self.writing
                    .write(&mut packer, schema, batches)
                    .and_then(|()| Ok(packer.do_finish()?))
            }
        };
        let written = written.and_then(|()| Ok(out.flush()?));
        drop(out);
        match watched.failure.map(io::Error::downcast::<bifolio::Error>) {
            // It names its place already.
            Some(Ok(failure)) => Err(failure.into()),
            Some(Err(failure)) => Err(failure).context(self.name.clone()),
            None => written.map(|()| watched.size),
        }
    }
}

/// Counts the bytes, and keeps the first failure, which each format's writer would wrap in its own way.
struct Watched<W> {
    out: W,
    size: u64,
    failure: Option<io::Error>,
}

impl<W: Write> Write for Watched<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Err(failure) = self.out.write_all(bytes) {
            return Err(self.failure.get_or_insert(failure).kind().into());
        }
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush().map_err(|failure| self.failure.get_or_insert(failure).kind().into())
    }
}
