//! Adds rows in place of those with the same keys.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, Fields, Schema, SchemaRef};
use bifolio::schema::{widen, without_range_index};
use itertools::Itertools;

use super::choice::{Matches, RowChoice};
use super::keys::Keys;
use super::transaction::Edit;
use crate::commit::{self, stage, widened};
use crate::partition::Layout;
use crate::read::Snapshot;
use crate::record::proto::PartitionColumn;
use crate::rows::{Contents, Intake, gather};
use crate::{Error, Result, Store, TableOptions};

impl Store {
    /// Adds rows in one commit, each in place of any that have its values in the columns `on`, and returns how many
    /// it was given. The table is created or widened as by an append.
    ///
    /// A row keeps its values in the columns that the new ones lack. The new rows and those values are held in
    /// memory. No key may have a null, or occur twice among the new rows.
    pub fn upsert(
        &self,
        table: &str,
        batches: impl RecordBatchReader,
        on: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<u64> {
        let catalog = self.writable()?;
        let mut intake = Intake::new(batches);
        let batches = intake.by_ref().collect::<Result<Vec<_>>>()?;
        let mut contents = intake.contents();
        contents.schema = Arc::new(without_range_index(&contents.schema));
        let on = on.into_iter().map(Into::<String>::into).unique().collect();
        let upsert = Upsert { on, batches, contents };
        let latest = catalog.versions.latest()?;
        if !latest.tables.contains_key(table) {
            // Rows that are refused shouldn't leave a table behind.
            latest.check_upgradable(catalog)?;
            widened(catalog, &latest, table, &upsert.contents)?;
            upsert.check_rows(latest.partition_by(table)).map_err(|error| error.in_table(table))?;
            self.create_table(table, TableOptions::default())?;
        }
        self.edit(table, &format!("upsert rows of {table:?}"), |snapshot| {
            upsert.plan(&snapshot.0)
        })?;
        self.compactor.watch(table);
        Ok(upsert.batches.iter().map(|batch| batch.num_rows() as u64).sum())
    }
}

struct Upsert {
    on: Vec<String>,
    batches: Vec<RecordBatch>,
    contents: Contents,
}

impl Upsert {
    fn check_rows(&self, partition_by: &[PartitionColumn]) -> Result<()> {
        self.keys(&self.contents.schema)?;
        let layout = Layout::new(partition_by, &self.contents.schema)?;
        self.batches.iter().try_for_each(|batch| layout.split(batch).map(drop))
    }

    /// In the types that a table has once it holds the new rows.
    fn keys(&self, united: &Schema) -> Result<Keys> {
        if self.on.is_empty() {
            return Err(Error::invalid("an upsert needs at least one key column"));
        }
        let field = |name: &String| {
            let lacking = |_| Error::invalid(format!("the new rows lack the key column {name:?}"));
            self.contents.schema.field_with_name(name).map_err(lacking)?;
            Ok(united.field_with_name(name)?.clone().with_nullable(true))
        };
        Keys::new(self.on.iter().map(field).collect::<Result<Fields>>()?, &self.batches)
    }

    fn plan(&self, snapshot: &Snapshot) -> Result<Edit> {
        let Snapshot { catalog, name, stored, schema: own, .. } = snapshot;
        let table = catalog.contents(stored)?;
        let wider = commit::widen(Some(&table), &self.contents, &stored.partition_by)?;
        let keys = self.keys(&wider.unwrap_or(table).schema)?;
        let has_key = |rows: &RecordBatch| {
            Ok(BooleanArray::from_iter(keys.find(rows)?.iter().map(Option::is_some)))
        };
        let tested = self.on.iter().filter(|name| own.fields().find(name).is_some());
        let matches = RowChoice::tested(keys.filter(own), tested, has_key).find(snapshot)?;

        let mut schema = self.contents.schema.clone();
        let mut batches = self.batches.clone();
        let names = own.fields().iter().map(|field| field.name());
        let lacking =
            Vec::from_iter(names.filter(|it| schema.fields().find(it).is_none()).cloned());
        if !lacking.is_empty() && matches.count() > 0 {
            let lacking = snapshot.schema_of(&lacking)?;
            let nullable =
                lacking.fields().iter().map(|it| Arc::new(it.as_ref().clone().with_nullable(true)));
            let fields = Fields::from_iter(schema.fields().iter().cloned().chain(nullable));
            schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
            batches = self.completed(snapshot, &schema, &keys, &matches)?;
        }
        let batches = batches.into_iter().map(Ok::<_, ArrowError>);
        let added =
            stage(catalog, name, &mut Intake::new(RecordBatchIterator::new(batches, schema)))?;
        Ok(Edit { changed: matches.deleted()?, added: Some(added), ..Edit::default() })
    }

    /// The new rows with the last columns of `schema`, from the rows that they replace or else as nulls.
    ///
    /// Each batch has the rows of one new batch and one old one, as dictionaries can't always be joined.
    fn completed(
        &self,
        snapshot: &Snapshot,
        schema: &SchemaRef,
        keys: &Keys,
        matches: &Matches,
    ) -> Result<Vec<RecordBatch>> {
        let lacking = &schema.fields()[self.contents.schema.fields().len()..];
        let read = Vec::from_iter(lacking.iter().map(|it| it.name()).chain(&self.on).cloned());
        let mut is_done = Vec::from_iter(self.batches.iter().map(|it| vec![false; it.num_rows()]));
        let mut completed = Vec::new();
        for old in snapshot.reread(snapshot.schema_of(&read)?, matches.shards()?)? {
            let old = old?;
            let mut pairs = BTreeMap::<usize, Pairs>::new();
            for (row, new) in keys.find(&old)?.into_iter().enumerate() {
                if let Some(new) =
                    new.filter(|it| !std::mem::replace(&mut is_done[it.batch][it.row], true))
                {
                    let pairs = pairs.entry(new.batch).or_default();
                    pairs.old.push(row..row + 1);
                    pairs.new.push(new.row..new.row + 1);
                }
            }
            for (batch, pairs) in pairs {
                let new = gather(&self.batches[batch], &pairs.new)?;
                let kept = gather(&old, &pairs.old)?;
                let columns = [new.columns(), &kept.columns()[..lacking.len()]].concat();
                completed.push(RecordBatch::try_new(schema.clone(), columns)?);
            }
        }
        for (batch, is_done) in self.batches.iter().zip(is_done) {
            let added = (0..batch.num_rows()).filter(|&row| !is_done[row]).map(|row| row..row + 1);
            completed.push(widen(&gather(batch, &Vec::from_iter(added))?, schema)?);
        }
        Ok(completed)
    }
}

/// Rows of an old batch, and those of a new one with the same keys.
#[derive(Default)]
struct Pairs {
    old: Vec<Range<usize>>,
    new: Vec<Range<usize>>,
}
