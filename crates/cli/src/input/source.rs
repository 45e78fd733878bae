//! Where an input's bytes come from: a path, a URL or a pipe.

use std::fs::File;
use std::io::{self, Cursor, IsTerminal, Read, Seek};

use anyhow::{Context, Result, bail};
use bifolio::{FileReader, Location};
use indicatif::ProgressBar;
use tempfile::NamedTempFile;

use super::part::in_input;
use crate::arguments::Storage;
use crate::display::progress;
use crate::exit::Status;
use crate::format::{self, Compression, Format, MAGIC_LEN};
use crate::remote;

pub type Bytes = Box<dyn Read + Send>;

/// An input that is open, and that can be read only once.
pub struct Pipe {
    pub name: String,
    /// `None` for text of a kind that only its content tells.
    pub format: Option<Format>,
    /// Unpacked.
    pub bytes: Bytes,
    /// Counts the bytes as they came.
    pub received: ProgressBar,
}

/// An input that can be read again, as text is when a late row changes a type.
pub struct Source {
    pub name: String,
    pub format: Option<Format>,
    pub size: u64,
    place: Place,
}

enum Place {
    /// It isn't held open, as there may be thousands. Only a .bfo file is read at its URL.
    Named(Location),
    /// A temporary file without a name, which goes away however the process ends.
    Copied(File),
    CopiedBifolio(FileReader),
}

pub enum Opened {
    Pipe(Pipe),
    Source(Source),
}

impl Opened {
    /// `argument` is a path, a URL, or `-` for standard input.
    pub fn new(argument: &str, from: Option<Format>, storage: &Storage) -> Result<Self> {
        let endings = format::by_name(argument);
        let named = from.or(endings.format);
        if argument == "-" {
            if io::stdin().is_terminal() {
                bail!(Status::Usage.because("standard input is a terminal; name a file"));
            }
            return Ok(Self::Pipe(Pipe::new(
                "standard input",
                Box::new(io::stdin()),
                named,
                from,
            )?));
        }
        let location = storage.locate(argument)?;
        let name = location.to_string();
        let Some(path) = location.as_path() else {
            if named == Some(Format::Bfo) && endings.compression.is_none() {
                let size = storage.open(argument)?.size();
                let place = Place::Named(location);
                return Ok(Self::Source(Source { name, format: named, size, place }));
            }
            let mut copy = temporary_file()?;
            let bar = progress(0).with_message("receiving");
            remote::download(&location, &mut bar.wrap_write(&mut copy))?;
            return Source::in_file(name, copy, None, named, from, storage).map(Self::Source);
        };
        let file = File::open(path).with_context(|| name.clone())?;
        match file.metadata()?.is_file() {
            true => {
                Source::in_file(name, file, Some(location), named, from, storage).map(Self::Source)
            }
            false => Pipe::new(&name, Box::new(file), named, from).map(Self::Pipe),
        }
    }
}

impl Pipe {
    /// The content's word counts for more than the name's, and the user's for more still.
    fn new(name: &str, bytes: Bytes, named: Option<Format>, from: Option<Format>) -> Result<Self> {
        let received = ProgressBar::hidden();
        let open = || {
            let Peeked { start, bytes } = peek(unpacked(Box::new(received.wrap_read(bytes)))?)?;
            let format = if from.is_some() { from } else { Format::by_content(&start)?.or(named) };
            anyhow::Ok(Self { name: name.into(), format, bytes, received })
        };
        open().map_err(|error| in_input(name, error))
    }

    /// Copies it to a temporary file.
    pub fn keep(self, storage: &Storage) -> Result<Source> {
        let Self { name, format, bytes, received } = self;
        let mut bytes = progress(0).with_message("receiving").wrap_read(bytes);
        let mut copy = |to: &mut File| io::copy(&mut bytes, to).with_context(|| name.clone());
        let place = if format == Some(Format::Bfo) {
            let mut file = NamedTempFile::new().context(NO_TEMPORARY_FILE)?;
            copy(file.as_file_mut())?;
            Place::CopiedBifolio(
                FileReader::open(file.path(), storage.reading()).context(name.clone())?,
            )
        } else {
            let mut file = temporary_file()?;
            copy(&mut file)?;
            Place::Copied(file)
        };
        Ok(Source { name, format, size: received.position(), place })
    }
}

impl Source {
    fn in_file(
        name: String,
        mut file: File,
        location: Option<Location>,
        named: Option<Format>,
        from: Option<Format>,
        storage: &Storage,
    ) -> Result<Self> {
        file.rewind()?;
        let is_packed =
            Compression::by_content(&peek(Box::new(file.try_clone()?))?.start).is_some();
        file.rewind()?;
        let pipe = Pipe::new(&name, Box::new(file.try_clone()?), named, from)?;
        let format = pipe.format;
        let size = file.metadata()?.len();
        let place = match location {
            // These are read here and there, which compressed bytes can't be.
            _ if is_packed && format.is_some_and(|format| !format.is_text()) => {
                return pipe.keep(storage);
            }
            None if format == Some(Format::Bfo) => return pipe.keep(storage),
            None => Place::Copied(file),
            Some(location) => Place::Named(location),
        };
        Ok(Self { name, format, size, place })
    }

    /// At its start. What an earlier call gave must not be read any more.
    pub fn file(&self) -> Result<File> {
        let mut file = match &self.place {
            Place::Named(location) => File::open(location.as_path().context("it is no file")?)?,
            Place::Copied(file) => file.try_clone()?,
            Place::CopiedBifolio(_) => bail!("it is a Bifolio file"),
        };
        file.rewind()?;
        Ok(file)
    }

    pub fn bifolio(&self, storage: &Storage) -> Result<FileReader> {
        match &self.place {
            Place::Named(location) => Ok(FileReader::open(location.clone(), storage.reading())?),
            Place::CopiedBifolio(file) => Ok(file.clone()),
            Place::Copied(_) => bail!("it is no Bifolio file"),
        }
    }
}

const NO_TEMPORARY_FILE: &str = "no temporary file could be made; TMPDIR names their folder";

fn temporary_file() -> Result<File> {
    tempfile::tempfile().context(NO_TEMPORARY_FILE)
}

struct Peeked {
    start: Vec<u8>,
    /// All of them, from the start.
    bytes: Bytes,
}

fn peek(mut bytes: Bytes) -> io::Result<Peeked> {
    let mut start = Vec::new();
    (&mut bytes).take(MAGIC_LEN as u64).read_to_end(&mut start)?;
    Ok(Peeked { start: start.clone(), bytes: Box::new(Cursor::new(start).chain(bytes)) })
}

pub fn unpacked(bytes: Bytes) -> io::Result<Bytes> {
    let Peeked { start, bytes } = peek(bytes)?;
    Ok(match Compression::by_content(&start) {
        Some(Compression::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(bytes)),
        Some(Compression::Zstd) => Box::new(zstd::Decoder::new(bytes)?),
        None => bytes,
    })
}

/// Fills each buffer, so that blocks are large and don't depend on how the bytes arrive.
pub struct Filling(pub Bytes);

impl Read for Filling {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.0.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(len) => filled += len,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}
