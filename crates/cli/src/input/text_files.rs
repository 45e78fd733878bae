//! The inputs that are text. They share one schema, and each may spell its values in its own way.

use std::sync::Arc;

use anyhow::Result;
use arrow_schema::{Fields, Schema, SchemaRef};
use indicatif::ProgressBar;

use super::source::{Filling, Source, unpacked};
use super::text::{Blocks, Reading};
use super::typing::Shape;
use super::{Part, TextOptions, blame};
use crate::display::Notes;
use crate::parallel;

pub struct TextFiles<'a> {
    sources: &'a [&'a Source],
    options: &'a TextOptions,
    pub notes: Notes,
    schema: SchemaRef,
    /// One for each source.
    shapes: Vec<Shape>,
}

impl<'a> TextFiles<'a> {
    pub fn new(sources: &'a [&'a Source], options: &'a TextOptions, notes: Notes) -> Self {
        Self { sources, options, notes, schema: Arc::new(Schema::empty()), shapes: Vec::new() }
    }

    /// `None` if the first rows leave something open that later ones may settle.
    pub fn by_first_rows(mut self, known: &Fields) -> Result<Option<Self>> {
        let readings = self.survey(1, &ProgressBar::hidden())?;
        let is_sure =
            !self.shapes.iter().any(Shape::is_in_doubt) && self.settle(&readings, known).is_ok();
        Ok(is_sure.then_some(self))
    }

    pub fn by_all_rows(mut self, known: &Fields, bar: &ProgressBar) -> Result<Self> {
        let readings = self.survey(usize::MAX, bar)?;
        self.settle(&readings, known)?;
        Ok(self)
    }

    fn blocks(&self, source: &Source, bar: &ProgressBar) -> Result<Blocks> {
        let bytes = Filling(unpacked(Box::new(bar.wrap_read(source.file()?)))?);
        Blocks::new(&source.name, Box::new(bytes), source.format, self.options, &self.notes)
    }

    fn survey(&mut self, most_blocks: usize, bar: &ProgressBar) -> Result<Vec<Arc<Reading>>> {
        let survey = |source: &Source| {
            let blocks = self.blocks(source, bar)?;
            let (reading, mut shape) = (blocks.reading.clone(), blocks.reading.header());
            for later in parallel::map(blocks.take(most_blocks), |block| block.survey()) {
                shape.merge_rows(later?)?;
            }
            Ok((reading, shape))
        };
        let surveys =
            self.sources.iter().map(|source| survey(source).map_err(|e| blame(&source.name, e)));
        let readings;
        (readings, self.shapes) = surveys.collect::<Result<(Vec<_>, Vec<_>)>>()?;
        Ok(readings)
    }

    fn settle(&mut self, readings: &[Arc<Reading>], known: &Fields) -> Result<()> {
        let Some(first) = readings.first() else { return Ok(()) };
        let mut all = Shape::Object(Default::default());
        for (reading, shape) in readings.iter().zip(&mut self.shapes) {
            reading.settle(shape, known).map_err(|error| blame(&reading.name, error))?;
            all.merge(shape.clone());
        }
        if all.width() == 0 {
            return Err(blame(&first.name, anyhow::anyhow!("it is empty, or has no columns")));
        }
        self.options.check_names(&all)?;
        self.schema = Arc::new(Schema::new(all.fields("", known, self.options)));
        Ok(())
    }

    pub fn parts(&self, bar: &'a ProgressBar) -> impl Iterator<Item = Part<'_>> {
        self.sources.iter().zip(&self.shapes).map(|(source, shape)| {
            Part::new(&source.name, self.schema.clone(), || {
                let (schema, shape) = (self.schema.clone(), shape.clone());
                let blocks = self.blocks(source, bar)?;
                Ok(Box::new(parallel::map(blocks, move |block| block.parse(&schema, &shape))))
            })
        })
    }
}
