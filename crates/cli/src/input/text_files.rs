//! The inputs that are text. They share one schema, and each may spell its values in its own way.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_schema::{Fields, Schema, SchemaRef};
use indicatif::ProgressBar;

use super::part::{Part, in_input};
use super::source::{Filling, Source, unpacked};
use super::text::{Block, Blocks, Parsed, Reading};
use super::typing::{Clashes, Ledger, Misfit, Notations, Shape};
use super::{TextOptions, hive};
use crate::display::Notes;
use crate::parallel;

pub struct TextFiles<'a> {
    sources: &'a [&'a Source],
    options: &'a TextOptions,
    pub notes: Notes,
    schema: SchemaRef,
    /// One for each source.
    shapes: Vec<Shape>,
    /// The columns of numbers that a later row would make text, by spelling a number in a second way.
    unchecked: Fields,
}

impl<'a> TextFiles<'a> {
    pub fn new(sources: &'a [&'a Source], options: &'a TextOptions) -> Self {
        Self {
            sources,
            options,
            notes: Notes::default(),
            schema: Arc::new(Schema::empty()),
            shapes: Vec::new(),
            unchecked: Fields::empty(),
        }
    }

    /// `None` if the first rows leave something open that later ones may settle.
    pub fn by_first_rows(mut self, known: &Fields) -> Result<Option<Self>> {
        let readings = self.survey(1, &ProgressBar::hidden())?;
        let is_sure =
            !self.shapes.iter().any(Shape::is_in_doubt) && self.settle(&readings, known).is_ok();
        if !is_sure {
            return Ok(None);
        }
        self.keep_spellings(known, 1)?;
        self.unchecked = self.options.inferred_numbers(self.schema.fields(), known);
        Ok(Some(self))
    }

    pub fn by_all_rows(mut self, known: &Fields, bar: &ProgressBar) -> Result<Self> {
        let readings = self.survey(usize::MAX, bar)?;
        self.settle(&readings, known)?;
        self.keep_spellings(known, usize::MAX)?;
        Ok(self)
    }

    fn blocks(&self, source: &Source, bar: &ProgressBar) -> Result<Blocks> {
        let bytes = Filling(unpacked(Box::new(bar.wrap_read(source.file()?)))?);
        Blocks::new(&source.name, Box::new(bytes), source.format, self.options, &self.notes)
    }

    fn survey(&mut self, most_blocks: usize, bar: &ProgressBar) -> Result<Vec<Arc<Reading>>> {
        let survey = |source: &Source| {
            let blocks = self.blocks(source, bar)?;
            let reading = blocks.reading.clone();
            let mut shape = blocks.reading.header();
            for later in parallel::map(blocks.take(most_blocks), |block| block.survey()) {
                shape.merge_rows(later?)?;
            }
            Ok((reading, shape))
        };
        let surveys =
            self.sources.iter().map(|source| survey(source).map_err(|e| in_input(&source.name, e)));
        let readings;
        (readings, self.shapes) = surveys.collect::<Result<(Vec<_>, Vec<_>)>>()?;
        Ok(readings)
    }

    fn settle(&mut self, readings: &[Arc<Reading>], known: &Fields) -> Result<()> {
        let Some(first) = readings.first() else { return Ok(()) };
        let mut all = Shape::Object(Default::default());
        for (reading, shape) in readings.iter().zip(&mut self.shapes) {
            reading.settle(shape, known).map_err(|error| in_input(&reading.name, error))?;
            all.merge(shape.clone());
        }
        if all.width() == 0 {
            return Err(in_input(&first.name, anyhow::anyhow!("it is empty, or has no columns")));
        }
        let is_in_folder = |name: &str| {
            let mut folders = self.sources.iter().map(|source| hive::folders(&source.name));
            !self.options.no_hive && folders.any(|folders| folders.contains_key(name))
        };
        self.options.check_names(|path| all.has("", path) || is_in_folder(path))?;
        self.schema = Arc::new(Schema::new(all.fields("", known, self.options)));
        Ok(())
    }

    /// Makes text of the columns that spell a number in two ways, in the first blocks of the sources.
    fn keep_spellings(&mut self, known: &Fields, most_blocks: usize) -> Result<()> {
        let numbers = self.options.inferred_numbers(self.schema.fields(), known);
        let mut notations = Notations::default();
        self.visit(&numbers, most_blocks, Block::notations, |later| {
            notations.merge(later);
            Ok(())
        })?;
        let clashes = self.clashes(notations.suspects(&numbers), most_blocks)?;
        self.schema = Arc::new(Schema::new(clashes.as_text(self.schema.fields(), &self.notes)));
        Ok(())
    }

    fn clashes(&self, suspects: Fields, most_blocks: usize) -> Result<Clashes> {
        let mut ledger = Ledger::new(suspects.clone());
        self.visit(&suspects, most_blocks, Block::spellings, |spellings| ledger.add(spellings))?;
        ledger.into_clashes()
    }

    /// Hands on what `examine` finds in those `columns` of each source's first blocks.
    fn visit<T: Send + 'static>(
        &self,
        columns: &Fields,
        most_blocks: usize,
        examine: fn(&Block, &Fields, &Shape) -> Result<T>,
        mut collect: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        if columns.is_empty() {
            return Ok(());
        }
        for (source, shape) in self.sources.iter().zip(&self.shapes) {
            let with_name = |error| in_input(&source.name, error);
            let blocks = self.blocks(source, &ProgressBar::hidden()).map_err(with_name)?;
            if blocks.reading.is_json() {
                continue;
            }
            let columns = columns.clone();
            let shape = shape.clone();
            let examine = move |block| examine(&block, &columns, &shape);
            for found in parallel::map(blocks.take(most_blocks), examine) {
                collect(found.map_err(with_name)?)?;
            }
        }
        Ok(())
    }

    /// The last one ends in a [`Misfit`] if the rows turn out to spell a number in two ways.
    pub fn parts(&self, bar: &'a ProgressBar) -> impl Iterator<Item = Part<'_>> {
        let notations = Rc::new(RefCell::new(Notations::default()));
        let sources = self.sources.iter().zip(&self.shapes);
        let mut parts: Vec<_> = sources
            .map(|(source, shape)| self.part(source, shape, bar, notations.clone()))
            .collect();
        if let Some(last) = parts.pop() {
            let checked = std::iter::once_with(move || self.check_spellings(&notations.borrow()));
            let batches = last.batches.chain(checked.filter_map(Result::err).map(Err));
            parts.push(Part { batches: Box::new(batches), ..last });
        }
        parts.into_iter()
    }

    fn part<'b>(
        &'b self,
        source: &'b Source,
        shape: &'b Shape,
        bar: &'b ProgressBar,
        seen: Rc<RefCell<Notations>>,
    ) -> Part<'b> {
        let part = Part::new(&source.name, self.schema.clone(), move || {
            let schema = self.schema.clone();
            let shape = shape.clone();
            let blocks = self.blocks(source, bar)?;
            let parsed = parallel::map(blocks, move |block| block.parse(&schema, &shape));
            Ok(Box::new(parsed.map(move |parsed| {
                let Parsed { batch, notations } = parsed?;
                seen.borrow_mut().merge(notations);
                Ok(batch)
            })))
        });
        let names = self.schema.fields().iter().map(|field| field.name());
        let absent = names.filter(|name| shape.field(name).is_none()).cloned().collect();
        Part { absent, ..part }
    }

    fn check_spellings(&self, notations: &Notations) -> Result<()> {
        let clashes = self.clashes(notations.suspects(&self.unchecked), usize::MAX)?;
        ensure!(clashes.is_empty(), Misfit("a number is spelled in two ways".into()));
        Ok(())
    }
}
