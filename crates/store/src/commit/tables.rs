//! Creates tables, and widens their schemas for new rows.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use bifolio::schema::without_range_index;

use crate::files::Catalog;
use crate::materialize::{Config, SHADOW};
use crate::partition::{Layout, PartitionColumn, check_same, stored};
use crate::record::proto::{self, Manifest};
use crate::rows::{Contents, Schemas, check_schema};
use crate::{Error, Result, Store};

/// What [`Store::create_table`] gives a table.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableOptions {
    partition_by: Option<Vec<PartitionColumn>>,
    schema: Option<SchemaRef>,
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

pub fn check_name(table: &str) -> Result<()> {
    match table {
        "" => Err(Error::invalid("a table needs a name")),
        _ if table.ends_with(SHADOW) => {
            Err(Error::invalid(format!("{table:?} is the name of a shadow, which only runs write")))
        }
        _ => Ok(()),
    }
}

impl Manifest {
    /// What a table is partitioned by, or would be if it were created.
    pub fn partition_by(&self, table: &str) -> &[proto::PartitionColumn] {
        self.tables.get(table).map_or(&self.default_partition_by, |table| &table.partition_by)
    }

    pub fn check_writable(&self, table: &str) -> Result<()> {
        if self.tables.get(table).is_some_and(|table| table.revision.is_some()) {
            return Err(Error::invalid("it is materialized, so only runs of its query write it")
                .in_table(table));
        }
        check_name(table)
    }

    /// Creates the table if there is none.
    pub fn set_contents(&mut self, table: &str, contents: &Contents) -> Result<()> {
        let partition_by = self.partition_by(table).to_vec();
        let new = || proto::Table { partition_by, ..Default::default() };
        let stored = self.tables.entry(table.into()).or_insert_with(new);
        stored.schema = Schemas::encode(&contents.schema)?;
        stored.observed = contents.observed();
        Ok(())
    }
}

impl Catalog {
    pub fn layout(&self, table: &proto::Table) -> Result<Layout> {
        Layout::new(&table.partition_by, &*self.schemas.decode(&table.schema)?)
    }

    pub fn contents(&self, table: &proto::Table) -> Result<Contents> {
        Ok(Contents::new(self.schemas.decode(&table.schema)?, table.observed.as_ref()))
    }

    /// What a table has to hold for `new` rows that a user writes, unless it holds that already.
    pub fn widened(
        &self,
        manifest: &Manifest,
        table: &str,
        new: &Contents,
    ) -> Result<Option<Contents>> {
        manifest.check_writable(table)?;
        let widen = || {
            let old = manifest.tables.get(table).map(|table| self.contents(table)).transpose()?;
            widen(old.as_ref(), new, manifest.partition_by(table))
        };
        widen().map_err(|error| error.in_table(table))
    }

    /// Makes room in a table for rows that were split by `partition_by`. Returns whether it had to.
    pub fn admit(
        &self,
        manifest: &mut Manifest,
        table: &str,
        new: &Contents,
        partition_by: &[proto::PartitionColumn],
    ) -> Result<bool> {
        check_same(manifest.partition_by(table), partition_by).map_err(|it| it.in_table(table))?;
        let Some(wide) = self.widened(manifest, table, new)? else { return Ok(false) };
        manifest.set_contents(table, &wide).map(|()| true)
    }
}

/// What `old` has to become for rows of `new`, unless it holds them already.
pub fn widen(
    old: Option<&Contents>,
    new: &Contents,
    partition_by: &[proto::PartitionColumn],
) -> Result<Option<Contents>> {
    check_schema(&new.schema)?;
    Layout::new(partition_by, &new.schema)?;
    // The type of a partition column decides what the keys of its partitions mean.
    let mut new = new.clone();
    new.null_columns.retain(|name| partition_by.iter().all(|column| column.name != *name));
    let wide = match old.filter(|old| !old.schema.fields().is_empty()) {
        Some(old) => old.unite(&new)?,
        None => new,
    };
    Layout::typed(partition_by, &wide.schema)?;
    let is_held =
        old.is_some_and(|old| old.is_like(&wide) && old.null_columns == wide.null_columns);
    Ok((!is_held).then_some(wide))
}

impl Store {
    /// Creates a table, which is only needed to give it partition columns or a schema before its rows.
    ///
    /// It can be called again with the same partition columns, to change which of them are required.
    pub fn create_table(&self, name: &str, options: TableOptions) -> Result<()> {
        let catalog = &self.writable()?.catalog;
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
            let widened = declared.as_ref().map(|it| catalog.widened(manifest, name, it));
            if let Some(wide) = widened.transpose()?.flatten() {
                manifest.set_contents(name, &wide)?;
            }
            Ok(before.as_ref() != manifest.tables.get(name))
        };
        catalog.versions.commit(&format!("create table {name:?}"), create).map(drop)
    }

    /// What new tables get.
    pub fn defaults(&self) -> Result<Defaults> {
        let manifest = self.core()?.catalog.versions.latest()?;
        let columns = manifest.default_partition_by.iter().map(PartitionColumn::from_stored);
        let configs = manifest.default_configs.iter().cloned().map(Config).collect();
        Ok(Defaults { partition_by: columns.collect::<Result<_>>()?, configs })
    }

    /// Sets what new tables get.
    pub fn set_defaults(&self, defaults: &Defaults) -> Result<()> {
        let new = (stored(&defaults.partition_by)?, Config::stored(&defaults.configs)?);
        let set = |manifest: &mut Manifest| {
            let old = (manifest.default_partition_by.clone(), manifest.default_configs.clone());
            (manifest.default_partition_by, manifest.default_configs) = new.clone();
            Ok(old != new)
        };
        self.writable()?.catalog.versions.commit("set the defaults", set).map(drop)
    }
}
