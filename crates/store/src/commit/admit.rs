//! Creates tables, and widens their schemas for new rows.

use crate::files::Catalog;
use crate::partition::Layout;
use crate::record::proto::{self, Manifest};
use crate::rows::{Contents, Schemas, check_schema};
use crate::{Error, Result};

/// The end of the name of a materialized table's shadow.
pub const SHADOW: &str = "@shadow";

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

    /// The columns that a table's files get a key index for.
    pub fn index(&self, table: &str) -> &[String] {
        self.tables.get(table).map_or(&[], |table| &table.index)
    }

    pub fn check_writable(&self, table: &str) -> Result<()> {
        if self.tables.get(table).is_some_and(|table| table.revision.is_some()) {
            return Err(Error::invalid("it is materialized, so only runs of its query write it")
                .in_table(table));
        }
        check_name(table)
    }

    /// Widens a table for `new` rows. Returns whether it had to.
    pub fn admit(&mut self, catalog: &Catalog, table: &str, new: &Contents) -> Result<bool> {
        let Some(wide) = widened(catalog, self, table, new)? else { return Ok(false) };
        self.set_contents(table, &wide).map(|()| true)
    }

    /// Creates the table if there is none.
    pub fn set_contents(&mut self, table: &str, contents: &Contents) -> Result<()> {
        let partition_by = self.partition_by(table).to_vec();
        let reshaped = self.stamp();
        let new = || proto::Table { partition_by, reshaped, ..Default::default() };
        let stored = self.tables.entry(table.into()).or_insert_with(new);
        stored.schema = Schemas::encode(&contents.schema)?;
        stored.observed = contents.observed();
        Ok(())
    }
}

/// What a table has to hold for `new` rows that a user writes, unless it holds that already.
pub fn widened(
    catalog: &Catalog,
    manifest: &Manifest,
    table: &str,
    new: &Contents,
) -> Result<Option<Contents>> {
    manifest.check_writable(table)?;
    let old = manifest.tables.get(table).map(|table| catalog.contents(table)).transpose();
    old.and_then(|old| widen(old.as_ref(), new, manifest.partition_by(table)))
        .map_err(|error| error.in_table(table))
}

/// What `old` has to become for rows of `new`, unless it holds them already.
pub fn widen(
    old: Option<&Contents>,
    new: &Contents,
    partition_by: &[proto::PartitionColumn],
) -> Result<Option<Contents>> {
    check_schema(&new.schema)?;
    Layout::new(partition_by, &new.schema)?;
    let new = new.clone().bound_by(partition_by);
    let wide = match old.filter(|old| !old.schema.fields().is_empty()) {
        Some(old) => old.unite(&new)?,
        None => new,
    };
    Layout::typed(partition_by, &wide.schema)?;
    let is_held =
        old.is_some_and(|old| old.is_like(&wide) && old.null_columns == wide.null_columns);
    Ok((!is_held).then_some(wide))
}
