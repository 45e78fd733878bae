//! Renames and drops columns, which changes no file.

use bifolio::schema::{NewNames, new_name};
use itertools::Itertools;

use crate::commit::Once;
use crate::files::Catalog;
use crate::record::proto::{Manifest, Renaming};
use crate::rows::check_schema;
use crate::{Error, Result, Store};

impl Store {
    /// Gives some columns other names, all at once, so two may swap theirs. Each pair has the old name first.
    pub fn rename_columns(
        &self,
        table: &str,
        names: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<()> {
        let names = names.into_iter().map(|(old, new)| (old.into(), Some(new.into())));
        self.change_names(table, "rename", names)
    }

    /// Removes some columns. Their bytes stay until a [compaction](Self::compact) and a [vacuum](Self::vacuum), but
    /// no later column with the same name shows them.
    pub fn drop_columns(
        &self,
        table: &str,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Result<()> {
        self.change_names(table, "drop", columns.into_iter().map(|name| (name.into(), None)))
    }

    fn change_names(
        &self,
        table: &str,
        verb: &str,
        pairs: impl Iterator<Item = (String, Option<String>)>,
    ) -> Result<()> {
        let mut names = NewNames::new();
        for (old, new) in pairs {
            if names.insert(old.clone(), new.clone()).is_some_and(|other| other != new) {
                return Err(Error::invalid(format!("column {old:?} can't get two names")));
            }
        }
        let catalog = self.writable()?;
        self.writer.drain()?;
        let once = Once { catalog, since: catalog.versions.latest()?.version, files: &[] };
        let changed = once.commit(&format!("{verb} columns of {table:?}"), |manifest| {
            manifest.check_writable(table)?;
            manifest.table(table)?;
            apply(catalog, manifest, table, &names).map_err(|error| error.in_table(table))?;
            if !names.is_empty() {
                manifest.bar_log(catalog)?;
            }
            if names.values().any(Option::is_none) {
                manifest.table_mut(table)?.stale_log_end = manifest.log_end;
            }
            Ok(!names.is_empty())
        });
        changed.map(drop)
    }
}

fn apply(catalog: &Catalog, manifest: &mut Manifest, name: &str, names: &NewNames) -> Result<()> {
    let version = manifest.version;
    let table = manifest.table_mut(name)?;
    let contents = catalog.contents(table)?;
    if let Some(unknown) = names.keys().find(|old| contents.schema.fields().find(old).is_none()) {
        return Err(Error::no_column(unknown));
    }
    let contents = contents.renamed(names);
    check_schema(&contents.schema)?;
    for column in &mut table.partition_by {
        let needed = || Error::invalid(format!("it is partitioned by {:?}", column.name));
        column.name = new_name(names, &column.name).ok_or_else(needed)?;
    }
    table.index =
        table.index.iter().filter_map(|column| new_name(names, column)).unique().collect();
    table.renamings.push(Renaming::of(names));
    table.reshaped = version;
    manifest.set_contents(name, &contents)
}
