//! A .bfo file, or a folder of them, as one table.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use bifolio::{AsyncFileReader, FileStatistics, Location, ReaderOptions};
use datafusion::arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::common::{exec_err, plan_err};
use datafusion::error::Result;
use futures::{StreamExt, TryStreamExt};

use crate::external;
use crate::listing::{EXTENSION, Listed, list};

const MOST_OPENED_AT_ONCE: usize = 16;

/// What a plan needs to know of a file, which isn't kept open.
pub struct File {
    pub location: Location,
    pub schema: SchemaRef,
    pub rows: u64,
    pub checksum: u64,
    pub statistics: FileStatistics,
}

pub struct Files {
    pub location: Location,
    pub options: ReaderOptions,
    known: Mutex<HashMap<Listed, Arc<File>>>,
}

impl Files {
    pub fn new(location: Location, options: ReaderOptions) -> Self {
        Self { location, options, known: Mutex::default() }
    }

    pub fn is_folder(&self) -> bool {
        let is_prefix = || !self.location.to_string().ends_with(EXTENSION);
        self.location.as_path().map_or_else(is_prefix, |path| path.is_dir())
    }

    /// The files that are there now, by name.
    pub async fn current(&self) -> Result<Vec<Arc<File>>> {
        if !self.is_folder() {
            return Ok(vec![self.open(self.location.clone()).await?]);
        }
        let listed = list(&self.location).await?;
        let lock = || self.known.lock().unwrap_or_else(PoisonError::into_inner);
        let each = listed.clone().into_iter().map(|listed| async move {
            let known = lock().get(&listed).cloned();
            if let Some(file) = known {
                Ok(file)
            } else {
                self.open(self.location.join(&listed.name)).await
            }
        });
        let files: Vec<_> =
            futures::stream::iter(each).buffered(MOST_OPENED_AT_ONCE).try_collect().await?;
        *lock() = listed.into_iter().zip(files.iter().cloned()).collect();
        Ok(files)
    }

    async fn open(&self, location: Location) -> Result<Arc<File>> {
        let reader = AsyncFileReader::open(location.clone(), self.options.clone())
            .await
            .map_err(external)?;
        let schema = reader.schema().await.map_err(external)?;
        let statistics = reader.statistics().await.map_err(external)?;
        Ok(Arc::new(File {
            location,
            schema,
            rows: reader.num_rows(),
            checksum: reader.checksum(),
            statistics,
        }))
    }

    /// The columns of all the files, by name. One that some lack is nullable.
    pub async fn schema(&self) -> Result<SchemaRef> {
        let files = self.current().await?;
        let Some(first) = files.first() else {
            return plan_err!("there is no {EXTENSION} file in {}", self.location);
        };
        let mut fields: Vec<Field> = Vec::new();
        for file in &files {
            let new = file
                .schema
                .fields()
                .iter()
                .filter(|it| fields.iter().all(|own| own.name() != it.name()));
            fields.extend(Vec::from_iter(new.map(|field| field.as_ref().clone())));
        }
        for field in &mut fields {
            let may_lack = |file: &Arc<File>| {
                file.schema.field_with_name(field.name()).map_or(true, Field::is_nullable)
            };
            field.set_nullable(files.iter().any(may_lack));
        }
        let schema = Schema::new_with_metadata(fields, first.schema.metadata().clone());
        files.iter().try_for_each(|file| file.check(&schema)).map(|()| Arc::new(schema))
    }
}

impl File {
    /// Fails unless its columns have the types that they have in `table`.
    pub fn check(&self, table: &Schema) -> Result<()> {
        for field in table.fields() {
            let name = field.name();
            let wanted = field.data_type();
            if let Ok(own) = self.schema.field_with_name(name).map(Field::data_type)
                && own != wanted
            {
                return exec_err!(
                    "column {name:?} is {own} in {}, and {wanted} in other files",
                    self.location
                );
            }
        }
        Ok(())
    }
}
