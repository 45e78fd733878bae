//! Adds rows in place of those with the same keys.

use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, FieldRef, Fields, Schema};
use arrow_select::interleave::interleave_record_batch;
use bifolio::schema::{widen, without_range_index};

use super::choice::{Matches, RowChoice};
use super::keys::Keys;
use super::transaction::Edit;
use crate::commit::{stage, widened};
use crate::read::Snapshot;
use crate::rows::{Contents, Intake, nulls};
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
        let upsert = Upsert { on: on.into_iter().map(Into::into).collect(), batches, contents };
        let latest = catalog.versions.latest()?;
        if !latest.tables.contains_key(table) {
            // Rows that are refused shouldn't leave a table behind.
            latest.check_upgradable(catalog)?;
            widened(catalog, &latest, table, &upsert.contents)?;
            upsert.keys(&upsert.contents.schema).map_err(|error| error.in_table(table))?;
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
        let wider = crate::commit::widen(Some(&table), &self.contents, &stored.partition_by)?;
        let keys = self.keys(&wider.unwrap_or(table).schema)?;
        let has_key = |rows: &RecordBatch| {
            Ok(BooleanArray::from_iter(keys.find(rows)?.iter().map(Option::is_some)))
        };
        let tested = self.on.iter().filter(|name| own.fields().find(name).is_some());
        let matches = RowChoice::tested(keys.filter(own), tested, has_key).find(snapshot)?;

        let mut schema = self.contents.schema.clone();
        let mut batches = self.batches.clone();
        let is_lacking = |field: &&FieldRef| schema.fields().find(field.name()).is_none();
        let lacking = Fields::from_iter(own.fields().iter().filter(is_lacking).cloned());
        if !lacking.is_empty() && matches.count() > 0 {
            let kept = self.kept_values(snapshot, &lacking, &keys, &matches)?;
            let fields = Fields::from_iter(
                schema.fields().iter().chain(kept[0].schema_ref().fields()).cloned(),
            );
            schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
            for (batch, kept) in batches.iter_mut().zip(kept) {
                *batch = RecordBatch::try_new(
                    schema.clone(),
                    [batch.columns(), kept.columns()].concat(),
                )?;
            }
        }
        let batches = batches.into_iter().map(Ok::<_, ArrowError>);
        let added =
            stage(catalog, name, &mut Intake::new(RecordBatchIterator::new(batches, schema)))?;
        Ok(Edit { changed: matches.deleted()?, added: Some(added), ..Edit::default() })
    }

    /// For each new batch, what the table has in the `lacking` columns of the rows that it replaces, or nulls.
    fn kept_values(
        &self,
        snapshot: &Snapshot,
        lacking: &Fields,
        keys: &Keys,
        matches: &Matches,
    ) -> Result<Vec<RecordBatch>> {
        let key_fields = snapshot.schema.fields().iter().filter(|it| self.on.contains(it.name()));
        let read = Schema::new(Fields::from_iter(key_fields.chain(lacking).cloned()));
        let nullable = lacking.iter().map(|field| field.as_ref().clone().with_nullable(true));
        let kept = Arc::new(Schema::new(Fields::from_iter(nullable)));
        let mut sources = vec![nulls(&kept, 1)?];
        let mut places = vec![(0, 0); self.batches.iter().map(RecordBatch::num_rows).sum()];
        for batch in snapshot.reread(Arc::new(read), matches.shards()?)? {
            let batch = batch?;
            for (old, new) in keys.find(&batch)?.into_iter().enumerate() {
                new.into_iter().for_each(|new| places[new] = (sources.len(), old));
            }
            sources.push(widen(&batch, &kept)?);
        }
        let sources = Vec::from_iter(&sources);
        let mut places = places.as_slice();
        let values_for = |batch: &RecordBatch| {
            let own = places.split_off(..batch.num_rows()).unwrap_or_default();
            Ok(interleave_record_batch(&sources, own)?)
        };
        self.batches.iter().map(values_for).collect()
    }
}
