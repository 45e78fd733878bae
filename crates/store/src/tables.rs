//! Creates a table before its rows, and keeps what new tables get.

use std::mem;
use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use bifolio::schema::without_range_index;

use crate::partition::{PartitionColumn, check_same, stored};
use crate::record::proto::Manifest;
use crate::rows::Contents;
use crate::{Config, Result, Store};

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

impl Store {
    /// Creates a table, which is only needed to give it partition columns or a schema before its rows.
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
            Ok(before.as_ref() != manifest.tables.get(name))
        };
        catalog.versions.commit(&format!("create table {name:?}"), create).map(drop)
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
