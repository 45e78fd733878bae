//! Reads any format, from paths, URLs and pipes, as record batches.

mod hive;
mod join;
mod live;
mod options;
mod parquet;
mod part;
mod source;
mod text;
mod text_files;
mod typed;
mod typing;

use std::cell::Cell;
use std::io::{BufReader, IsTerminal};

use anyhow::Result;
use arrow_schema::{Fields, SchemaRef};
use bifolio::Query;
use bifolio_store::Table;
use indicatif::ProgressBar;
pub use join::join;
pub use live::live_batches;
pub use options::TextOptions;
use part::in_input;
pub use part::{Batches, Part, Rows};
pub use source::Opened;
use source::{Pipe, Source};
use text_files::TextFiles;
pub use typing::{Misfit, single_value};

use crate::arguments::Storage;
use crate::display;
use crate::exit::Status;
use crate::format::{self, Format};
use crate::stored::Stored;

enum Input {
    Text(Source),
    Typed(Source, SchemaRef),
    /// A folder or a glob of .bfo files, or a table of a store.
    Many(String, Stored, SchemaRef),
    /// An Arrow stream that is the only input needs no copy.
    Flowing {
        name: String,
        schema: SchemaRef,
        batches: Cell<Option<Batches>>,
        received: ProgressBar,
    },
}

impl Input {
    fn new(opened: Opened, is_alone: bool, storage: &Storage) -> Result<Self> {
        let source = match opened {
            Opened::Pipe(pipe) if is_alone && pipe.format == Some(Format::Arrows) => {
                let Pipe { name, bytes, received, .. } = pipe;
                let rows = typed::one_schema(BufReader::new(bytes));
                let Rows { schema, batches } = rows.map_err(|error| in_input(&name, error))?;
                return Ok(Self::Flowing { name, schema, batches: Some(batches).into(), received });
            }
            Opened::Pipe(pipe) => pipe.keep(storage)?,
            Opened::Source(source) => source,
        };
        if source.format.is_none_or(Format::is_text) {
            return Ok(Self::Text(source));
        }
        let rows = typed::read(&source, storage, &ProgressBar::hidden());
        let schema = rows.map_err(|error| in_input(&source.name, error))?.schema;
        Ok(Self::Typed(source, schema))
    }

    fn many(name: String, stored: Stored) -> Result<Self> {
        let schema = stored.schema()?;
        Ok(Self::Many(name, stored, schema))
    }
}

pub struct Inputs<'a> {
    inputs: Vec<Input>,
    options: &'a TextOptions,
    storage: &'a Storage,
}

impl<'a> Inputs<'a> {
    pub fn open(
        arguments: &[String],
        options: &'a TextOptions,
        storage: &'a Storage,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        for argument in arguments {
            let files = if argument == "-" { None } else { storage.files_of(argument)? };
            let Some(files) = files else {
                let opened = Opened::new(argument, options.from, storage)?;
                inputs.push(Input::new(opened, arguments.len() == 1, storage)?);
                continue;
            };
            let name = storage.locate(argument)?.to_string();
            let format_of = |file: &String| options.from.or(format::by_name(file).format);
            let mut names = Vec::from_iter(files.iter().map(ToString::to_string));
            names.retain(|file| format_of(file).is_some());
            let format = names.first().and_then(format_of);
            // The odd one may as well be a description of the others as more rows.
            if let Some(odd) = names.iter().find(|file| format_of(file) != format) {
                return Err(Status::BadInput.because(format!(
                    "{} and {odd} are of different formats: choose the files of {name} with a glob",
                    names[0]
                )));
            }
            if format == Some(Format::Bfo) && !options.no_hive {
                inputs.push(Input::many(name, storage.stored(argument)?)?);
            } else if names.is_empty() {
                return Err(
                    Status::Storage.because(format!("{name} has no file of a known format"))
                );
            } else {
                for file in names {
                    inputs.push(Input::new(
                        Opened::new(&file, options.from, storage)?,
                        false,
                        storage,
                    )?);
                }
            }
        }
        let inputs = Self { inputs, options, storage };
        inputs.note_unused_types();
        Ok(inputs)
    }

    fn note_unused_types(&self) {
        let takes_type = |input: &Input, path: &str| match input {
            Input::Text(_) => true,
            Input::Typed(source, _) => hive::folders(&source.name).contains_key(path),
            Input::Many(..) | Input::Flowing { .. } => false,
        };
        for (path, _) in &self.options.types {
            if !self.inputs.iter().any(|input| takes_type(input, path)) {
                display::tell(&format!(
                    "note: --type does nothing to {path:?}, as no input is text"
                ));
            }
        }
    }

    pub fn of_table(table: Table, options: &'a TextOptions, storage: &'a Storage) -> Result<Self> {
        let input = Input::many(format!("table {:?}", table.name()), Stored::Table(table))?;
        Ok(Self { inputs: vec![input], options, storage })
    }

    pub fn new(
        opened: impl ExactSizeIterator<Item = Result<Opened>>,
        options: &'a TextOptions,
        storage: &'a Storage,
    ) -> Result<Self> {
        let is_alone = opened.len() == 1;
        let inputs = opened.map(|opened| Input::new(opened?, is_alone, storage));
        Ok(Self { inputs: inputs.collect::<Result<_>>()?, options, storage })
    }

    /// The one input, if a query can run on it as it is stored.
    pub fn as_stored(&self) -> Result<Option<Stored>> {
        Ok(match self.inputs.as_slice() {
            [Input::Many(_, stored, _)] => Some(stored.clone()),
            [Input::Typed(source, _)] if source.format == Some(Format::Bfo) => {
                let has_folders = !self.options.no_hive && !hive::folders(&source.name).is_empty();
                (!has_folders)
                    .then(|| source.bifolio(self.storage).map(Stored::File))
                    .transpose()?
            }
            _ => None,
        })
    }

    /// The one input's name, or how many there are.
    pub fn name(&self) -> String {
        match self.inputs.as_slice() {
            [Input::Text(one) | Input::Typed(one, _)] => one.name.clone(),
            [Input::Many(name, ..) | Input::Flowing { name, .. }] => name.clone(),
            many => format!("{} inputs", many.len()),
        }
    }

    pub fn size(&self) -> u64 {
        let size = |input: &Input| match input {
            Input::Text(source) | Input::Typed(source, _) => source.size,
            Input::Many(_, stored, _) => stored.size(),
            Input::Flowing { received, .. } => received.position(),
        };
        self.inputs.iter().map(size).sum()
    }

    /// Hands the rows to `consume`. Text takes the `known` types, and those of the other inputs.
    ///
    /// Its other types are those of its first rows. If a later row doesn't fit, `consume` gets an error,
    /// and is called again with the types of all the rows. Unless it `can_start_over`, those come first.
    pub fn read<T>(
        &self,
        known: &Fields,
        can_start_over: bool,
        mut consume: impl FnMut(Vec<Part>) -> Result<T>,
    ) -> Result<T> {
        let mut sources = Vec::new();
        let mut known = known.to_vec();
        for input in &self.inputs {
            match input {
                Input::Text(source) => sources.push(source),
                Input::Typed(_, schema) | Input::Many(_, _, schema) => {
                    known.extend(schema.fields().iter().cloned())
                }
                Input::Flowing { .. } => {}
            }
        }
        let known = Fields::from(known);
        // A bar would break up rows that go to the same terminal.
        let is_seen = can_start_over || !std::io::stdout().is_terminal();
        let size = if matches!(self.inputs[..], [Input::Flowing { .. }]) { 0 } else { self.size() };
        let bar = |task| match is_seen {
            true => display::progress(size).with_message(task),
            false => ProgressBar::hidden(),
        };
        let mut attempt = |files: TextFiles| {
            let bar = bar("reading");
            let mut parts = self.parts(&files, &bar);
            if !self.options.no_hive {
                parts = hive::add_columns(parts, &known, self.options, &files.notes)?;
            }
            let done = consume(parts)?;
            bar.finish_and_clear();
            files.notes.print();
            anyhow::Ok(done)
        };
        let texts = || TextFiles::new(&sources, self.options);
        if can_start_over && let Some(files) = texts().by_first_rows(&known)? {
            match attempt(files) {
                Err(error) if error.is::<Misfit>() => {}
                outcome => return outcome,
            }
        }
        let files = texts().by_all_rows(&known, &bar("finding types"))?;
        attempt(files)
    }

    fn parts<'b>(&'b self, files: &'b TextFiles, bar: &'b ProgressBar) -> Vec<Part<'b>> {
        let mut texts = files.parts(bar);
        let part = |input: &'b Input| match input {
            Input::Text(_) => texts.next(),
            Input::Typed(source, schema) => Some(Part::new(&source.name, schema.clone(), || {
                Ok(typed::read(source, self.storage, bar)?.batches)
            })),
            Input::Many(name, stored, schema) => Some(Part::new(name, schema.clone(), || {
                Ok(stored.scan_to_join(Query::new())?.batches)
            })),
            Input::Flowing { name, schema, batches, received } => {
                let batches = batches.take()?;
                let bar = bar.clone();
                let received = received.clone();
                let batches = batches.inspect(move |_| bar.set_position(received.position()));
                Some(Part::new(name, schema.clone(), || Ok(Box::new(batches))))
            }
        };
        self.inputs.iter().filter_map(part).collect()
    }
}
