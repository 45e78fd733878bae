//! Creates and drops tables, gives them key indexes, and keeps what new tables get.

use std::mem;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use bifolio::schema::without_range_index;

use crate::commit::{Once, check_name};
use crate::files::Catalog;
use crate::index::check_indexable;
use crate::ingest::Scope;
use crate::partition::{PartitionColumn, check_same, stored};
use crate::record::proto::{List, Manifest};
use crate::rows::Contents;
use crate::{Config, Error, Result, Store, shadow_of, tags};

/// What [`Store::create_table`] gives a table.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableOptions {
    partition_by: Option<Vec<PartitionColumn>>,
    schema: Option<SchemaRef>,
    index: Vec<String>,
}

impl TableOptions {
    /// Its partition columns, which may be none. Without this, it gets the store's [`Defaults`].
    pub fn partition_by(
        self,
        columns: impl IntoIterator<Item = impl Into<PartitionColumn>>,
    ) -> Self {
        Self { partition_by: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Its columns so far. Without this, it has none until the first append.
    pub fn schema(self, schema: SchemaRef) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Columns that each new file gets a [key index](bifolio::WriterOptions::index) for, beside any that it
    /// has. See also [`Store::create_index`].
    pub fn index(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { index: columns.into_iter().map(Into::into).collect(), ..self }
    }
}

/// What a table gets when it is created without its own. A later change leaves it as it is.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Defaults {
    /// For any table, also one that an append creates.
    pub partition_by: Vec<PartitionColumn>,
    /// For a materialized table.
    pub configs: Vec<Config>,
}

impl Store {
    /// Creates a table, which is only needed to give it partition columns, a schema or a key index before its rows.
    ///
    /// It can be called again with the same partition columns, to change which of them are required.
    pub fn create_table(&self, name: &str, options: TableOptions) -> Result<()> {
        let catalog = self.writable()?;
        let partition_by = options.partition_by.as_deref().map(stored).transpose()?;
        // It has no rows for a range index to be true of.
        let declared =
            options.schema.map(|it| Contents::new(without_range_index(&it).into(), None));
        let create = |manifest: &mut Manifest| {
            manifest.check_writable(name)?;
            let before = manifest.tables.get(name).cloned();
            if before.is_none() {
                manifest.set_contents(name, &Contents::new(Arc::new(Schema::empty()), None))?;
            }
            if let Some(columns) = &partition_by {
                let own = &mut manifest.table_mut(name)?.partition_by;
                if before.is_some() {
                    check_same(own, columns).map_err(|error| error.in_table(name))?;
                }
                own.clone_from(columns);
            }
            if let Some(declared) = &declared {
                manifest.admit(catalog, name, declared)?;
            }
            for column in &options.index {
                add_index(catalog, manifest, name, column)?;
            }
            if !options.index.is_empty() {
                manifest.upgrade(catalog)?;
            }
            Ok(before.as_ref() != manifest.tables.get(name))
        };
        catalog.versions.commit(&format!("create table {name:?}"), create).map(drop)
    }

    /// Gives a table a key index for a column, by which filters and upserts find its rows. This
    /// [compacts](Self::compact) it, which writes each file again that lacks the index.
    pub fn create_index(&self, table: &str, column: &str) -> Result<()> {
        let catalog = self.writable()?;
        self.writer.drain()?;
        catalog.versions.commit(&format!("index {column:?} of {table:?}"), |manifest| {
            manifest.table(table)?;
            let is_new = add_index(catalog, manifest, table, column)?;
            manifest.upgrade(catalog).map(|()| is_new)
        })?;
        self.writer.flush(Scope::Table(table))?;
        self.compact(table).map(drop)
    }

    /// Removes a table with its tags, and its shadow if it has one. Its files stay until a vacuum, and until then
    /// it can be [restored](Self::restore).
    pub fn drop_table(&self, name: &str) -> Result<()> {
        let catalog = self.writable()?;
        check_name(name)?;
        self.writer.drain()?;
        let latest = catalog.versions.latest()?;
        latest.table(name)?;
        self.prepare_barrier(name)?;
        let once = Once { catalog, since: catalog.versions.known().version, files: &[] };
        let dropped = once.commit(&format!("drop table {name:?}"), |manifest| {
            manifest.table(name)?;
            let tags = catalog.tags(manifest.version - 1, manifest, name)?;
            let removed = Vec::from_iter(tags.keys().map(|tag| tags::key_of(name, tag)));
            if !removed.is_empty() {
                catalog.change_tags(manifest, &List { removed, ..List::default() })?;
            }
            manifest.bar_log(catalog)?;
            self.memtable.drop_rows(catalog, manifest, name, |_| true)?;
            manifest.tables.remove(name);
            manifest.tables.remove(&shadow_of(name));
            Ok(true)
        });
        dropped.map(drop)
    }

    /// What new tables get.
    pub fn defaults(&self) -> Result<Defaults> {
        let manifest = self.readable()?.versions.latest()?;
        let columns = manifest.default_partition_by.iter().map(PartitionColumn::from_stored);
        let configs = manifest.default_configs.iter().cloned().map(Config).collect();
        Ok(Defaults { partition_by: columns.collect::<Result<_>>()?, configs })
    }

    /// Sets what new tables get.
    pub fn set_defaults(&self, defaults: &Defaults) -> Result<()> {
        let partition_by = stored(&defaults.partition_by)?;
        let configs = Config::stored(&defaults.configs)?;
        let set = |manifest: &mut Manifest| {
            let old_columns =
                mem::replace(&mut manifest.default_partition_by, partition_by.clone());
            let old_configs = mem::replace(&mut manifest.default_configs, configs.clone());
            Ok(old_columns != partition_by || old_configs != configs)
        };
        self.writable()?.versions.commit("set the defaults", set).map(drop)
    }
}

/// Returns whether it is new. A table without columns so far may get any.
fn add_index(catalog: &Catalog, manifest: &mut Manifest, name: &str, column: &str) -> Result<bool> {
    let table = manifest.table_mut(name)?;
    let contents = catalog.contents(table)?;
    let checked = match contents.schema.field_with_name(column) {
        Ok(field) if !contents.is_all_null(column) => check_indexable(field),
        Err(_) if !contents.schema.fields().is_empty() => Err(Error::no_column(column)),
        _ => Ok(()),
    };
    checked.map_err(|error| error.in_table(name))?;
    let is_new = table.index.iter().all(|own| own != column);
    table.index.extend(is_new.then(|| column.into()));
    Ok(is_new)
}
