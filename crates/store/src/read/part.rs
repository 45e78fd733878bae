//! The rows that a snapshot has of one file, or of one fragment in the log.

use std::ops::Range;

use arrow_schema::SchemaRef;
use bifolio::{FileReader, ReaderOptions};

use crate::Result;
use crate::data_file::DataFile;
use crate::partition::Point;
use crate::rows::Schemas;
use crate::tail::Fragment;

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "most parts are files")]
pub enum Source {
    File(DataFile),
    Logged(Fragment),
}

#[derive(Clone)]
pub struct Part {
    pub source: Source,
    /// All of them, unless the snapshot is a split or an exact version.
    pub rows: Range<u64>,
    /// How many of those are deleted.
    pub deleted: u64,
}

impl From<DataFile> for Part {
    fn from(file: DataFile) -> Self {
        Self { rows: 0..file.entry.rows, deleted: file.deleted_rows(), source: Source::File(file) }
    }
}

impl From<Fragment> for Part {
    fn from(fragment: Fragment) -> Self {
        Self { rows: 0..fragment.rows, deleted: 0, source: Source::Logged(fragment) }
    }
}

/// The columns of one file of a part, as they were written.
pub struct Layer {
    pub schema: SchemaRef,
    pub naming: u32,
}

impl Part {
    pub fn len(&self) -> u64 {
        self.rows.end.saturating_sub(self.rows.start).saturating_sub(self.deleted)
    }

    pub fn file(&self) -> Option<&DataFile> {
        if let Source::File(file) = &self.source { Some(file) } else { None }
    }

    pub fn partition(&self) -> &[Point] {
        match &self.source {
            Source::File(file) => &file.entry.partition,
            Source::Logged(fragment) => &fragment.partition,
        }
    }

    pub fn layers(&self, schemas: &Schemas) -> Result<Vec<Layer>> {
        let layer_of = |file: &DataFile| {
            Ok(Layer { schema: schemas.decode(&file.schema)?, naming: file.entry.naming })
        };
        match &self.source {
            Source::File(file) => file.layers().map(layer_of).collect(),
            Source::Logged(Fragment { file, naming, .. }) => {
                let schema =
                    FileReader::from_bytes(file.clone(), ReaderOptions::default())?.schema()?;
                Ok(vec![Layer { schema, naming: *naming }])
            }
        }
    }
}
