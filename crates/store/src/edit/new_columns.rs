//! Adds columns that a function makes of others, as a sibling for each file.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, UInt32Array};
use arrow_schema::{ArrowError, Fields, Schema, SchemaRef};
use arrow_select::take::take_record_batch;
use bifolio::Shard;
use bifolio::schema::{widen, without_range_index};

use super::transaction::Edit;
use crate::commit::stage_readable;
use crate::data_file::DataFile;
use crate::read::{Part, Snapshot};
use crate::rows::{Contents, Intake, check_schema, nulls};
use crate::{Error, Result, Store};

/// The most rows that are made at a time with nulls for deleted ones, as nulls take memory too.
const MOST_SPREAD_ROWS: usize = 1 << 13;

type Function<'a> = dyn FnMut(&RecordBatch) -> Result<RecordBatch, ArrowError> + 'a;

impl Store {
    /// Adds the columns that `function` makes of the columns that it `reads`, in one commit. Only the new columns
    /// are written, a batch at a time.
    ///
    /// It has to give a row for each that it gets, and may get the same rows more than once. The new columns are
    /// null in rows that are appended without them, which includes those that are appended meanwhile.
    pub fn add_columns(
        &self,
        table: &str,
        reads: impl IntoIterator<Item = impl Into<String>>,
        mut function: impl FnMut(&RecordBatch) -> Result<RecordBatch, ArrowError>,
    ) -> Result<()> {
        let reads = reads.into_iter().map(Into::into).collect();
        let mut maker =
            SiblingMaker { reads, function: &mut function, made: HashMap::new(), reshaped: 0 };
        self.edit(table, &format!("add columns to {table:?}"), |snapshot| maker.plan(&snapshot.0))
    }
}

struct SiblingMaker<'a> {
    reads: Vec<String>,
    function: &'a mut Function<'a>,
    /// By the name of its file. An attempt after a lost race makes only those that are missing.
    made: HashMap<String, Sibling>,
    /// That of the table that they were made for.
    reshaped: u64,
}

struct Sibling {
    file: DataFile,
    contents: Contents,
}

impl SiblingMaker<'_> {
    fn plan(&mut self, snapshot: &Snapshot) -> Result<Edit> {
        if std::mem::replace(&mut self.reshaped, snapshot.stored.reshaped) != self.reshaped {
            self.made.clear();
        }
        let input = snapshot.schema_of(&self.reads)?;
        let mut changed = Vec::new();
        let mut new_columns = None::<Contents>;
        let files = snapshot.parts.iter().filter_map(Part::file);
        for (file, shard) in files.zip(snapshot.dataset()?.shards()) {
            let name = &file.entry.name;
            if !self.made.contains_key(name) {
                let sibling = self.make(snapshot, &input, file, shard)?;
                self.made.insert(name.clone(), sibling);
            }
            let Sibling { file: sibling, contents } = &self.made[name];
            new_columns = Some(new_columns.map_or(Ok(contents.clone()), |it| it.unite(contents))?);
            let mut file = file.clone();
            file.siblings.push(sibling.clone());
            changed.push(file);
        }
        if new_columns.is_none() {
            let none = apply(self.function, &RecordBatch::new_empty(input))?;
            new_columns = Some(without_values(snapshot, none.schema())?);
        }
        Ok(Edit { changed, new_columns, ..Edit::default() })
    }

    fn make(
        &mut self,
        snapshot: &Snapshot,
        input: &SchemaRef,
        file: &DataFile,
        shard: &Shard,
    ) -> Result<Sibling> {
        let catalog = &snapshot.catalog;
        let inputs = snapshot.reread(input.clone(), vec![shard.clone()])?;
        let mut outputs = inputs.map(|rows| apply(self.function, &rows?)).peekable();
        let schema = match outputs.peek() {
            Some(first) => first.as_ref().map_err(Error::clone)?.schema(),
            None => return Err(Error::corrupt(format!("{} has no rows", file.key()))),
        };
        checked(snapshot, schema.clone())?;
        let outputs = outputs.map(|batch| batch.map_err(ArrowError::from));
        let mut intake = Intake::new(RecordBatchIterator::new(outputs, schema));
        let schema = intake.bare_schema();

        let mut spreader =
            Spreader { shard, rows: file.entry.rows, given: 0, written: 0, rest: None };
        let batches = std::iter::from_fn(|| spreader.next(&mut intake).transpose());
        let sibling = stage_readable(catalog, schema, &snapshot.stored.index, batches)?;
        Ok(Sibling {
            file: sibling.with_naming(snapshot.stored.naming()),
            contents: intake.contents(),
        })
    }
}

/// The new columns for some rows. They may have nulls, as other rows may lack them.
fn apply(function: &mut Function, rows: &RecordBatch) -> Result<RecordBatch> {
    let made = function(rows)?;
    if made.num_rows() != rows.num_rows() {
        let problem = format!("the function gave {} rows for {}", made.num_rows(), rows.num_rows());
        return Err(Error::invalid(problem));
    }
    let fields = made.schema_ref().fields().iter();
    let nullable =
        Fields::from_iter(fields.map(|field| field.as_ref().clone().with_nullable(true)));
    let schema = Schema::new_with_metadata(nullable, made.schema_ref().metadata().clone());
    Ok(widen(&made, &Arc::new(without_range_index(&schema)))?)
}

/// Columns for a table that has no rows. Their types may be guesses, and only a partition column's binds.
fn without_values(snapshot: &Snapshot, schema: SchemaRef) -> Result<Contents> {
    let mut new = checked(snapshot, schema)?;
    new.null_columns.extend(new.schema.fields().iter().map(|field| field.name().clone()));
    Ok(new.bound_by(&snapshot.stored.partition_by))
}

/// Fails unless a table can get these columns.
fn checked(snapshot: &Snapshot, schema: SchemaRef) -> Result<Contents> {
    check_schema(&schema).map_err(|error| error.within("the function's result is refused"))?;
    let new = Contents::new(schema, None);
    snapshot.catalog.contents(&snapshot.stored)?.with_columns(&new).map(|_| new)
}

/// Puts the values for a shard's rows where those are in its file, with nulls for the deleted ones between.
struct Spreader<'a> {
    shard: &'a Shard,
    /// Those of the file.
    rows: u64,
    /// How many values it has placed, and how many rows it has made with them.
    given: u64,
    written: u64,
    rest: Option<RecordBatch>,
}

impl Spreader<'_> {
    fn next(&mut self, values: &mut Intake) -> Result<Option<RecordBatch>> {
        let Some(batch) = self.rest.take().map(Ok).or_else(|| values.next()).transpose()? else {
            let count = (self.rows - self.written).min(MOST_SPREAD_ROWS as u64);
            self.written += count;
            return (count > 0).then(|| nulls(&values.bare_schema(), count as usize)).transpose();
        };
        let count = batch.num_rows() as u64;
        if count == 0 || self.shard.file_row(self.given + count - 1) == self.written + count - 1 {
            self.given += count;
            self.written += count;
            return Ok(Some(batch));
        }
        let mut places = Vec::new();
        let mut used = 0;
        while used < batch.num_rows() && places.len() < MOST_SPREAD_ROWS {
            let is_live = self.shard.file_row(self.given) == self.written;
            places.push(is_live.then_some(used as u32));
            used += usize::from(is_live);
            self.given += u64::from(is_live);
            self.written += 1;
        }
        self.rest = (used < batch.num_rows()).then(|| batch.slice(used, batch.num_rows() - used));
        Ok(Some(take_record_batch(&batch, &UInt32Array::from(places))?))
    }
}
