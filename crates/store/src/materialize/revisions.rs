//! Defines materialized tables, edits their configs, and moves from one query to the next.

use arrow_schema::SchemaRef;

use super::config::regions;
use super::{Config, Definition, Evaluate, Rollout};
use crate::commit::{SHADOW, check_name, widen};
use crate::files::Catalog;
use crate::partition::{check_same, stored};
use crate::record::proto::{self, Manifest, Revision};
use crate::rows::{Contents, Schemas};
use crate::{Error, Result, Store};

/// The name by which a materialized table's shadow is read and run, while it has one.
pub fn shadow_of(table: &str) -> String {
    format!("{table}{SHADOW}")
}

pub fn revision_of<'a>(name: &str, table: &'a proto::Table) -> Result<&'a Revision> {
    table.revision.as_ref().ok_or_else(|| Error::invalid("it isn't materialized").in_table(name))
}

/// The live revision of a table, and its shadow.
pub struct Revisions {
    pub live: proto::Table,
    pub shadow: Option<proto::Table>,
}

fn query_of(table: &proto::Table) -> Option<&String> {
    table.revision.as_ref().map(|revision| &revision.query)
}

impl Revisions {
    pub fn of(manifest: &Manifest, name: &str) -> Result<Self> {
        let live = manifest.table(name)?;
        check_name(name).and_then(|()| revision_of(name, live))?;
        Ok(Self { live: live.clone(), shadow: manifest.tables.get(&shadow_of(name)).cloned() })
    }

    /// Returns whether that changed anything.
    fn store(self, manifest: &mut Manifest, name: &str) -> bool {
        let old_shadow = manifest.tables.remove(&shadow_of(name));
        let is_changed = manifest.tables.get(name) != Some(&self.live) || old_shadow != self.shadow;
        manifest.tables.insert(name.into(), self.live);
        manifest.tables.extend(self.shadow.map(|shadow| (shadow_of(name), shadow)));
        is_changed
    }

    fn both(&mut self) -> impl Iterator<Item = &mut proto::Table> {
        [&mut self.live].into_iter().chain(&mut self.shadow)
    }

    /// Both have the same configs. One that changes is due at once.
    fn set_configs(&mut self, name: &str, config: Option<&proto::Config>) {
        for Revision { configs, statuses, .. } in self.both().flat_map(|it| &mut it.revision) {
            if configs.iter().find(|own| own.name == name) != config {
                configs.retain(|own| own.name != name);
                configs.extend(config.cloned());
                configs.sort_by(|a, b| a.name.cmp(&b.name));
                statuses.remove(name);
            }
        }
    }

    /// `new` has no rows, and a revision with only its query and its id.
    fn roll_out(&mut self, mut new: proto::Table, rollout: Rollout) {
        if query_of(&self.live) == query_of(&new) {
            return;
        }
        let last = self.both().flat_map(|table| table.revision.clone()).max_by_key(|it| it.number);
        if let Some((revision, last)) = new.revision.as_mut().zip(last) {
            revision.number = last.number + 1;
            revision.configs = last.configs;
        }
        let next = self.shadow.take().filter(|it| query_of(it) == query_of(&new)).unwrap_or(new);
        match rollout {
            Rollout::Shadow => self.shadow = Some(next),
            Rollout::AtOnce => self.live = next,
        }
    }

    fn check(&self, catalog: &Catalog, evaluate: Evaluate) -> Result<()> {
        let configs = self.live.revision.as_ref().map_or(&[][..], |revision| &revision.configs);
        regions(configs, &catalog.layout(&self.live)?, evaluate).map(drop)
    }
}

impl Store {
    /// Creates or changes a materialized table whose query gives `schema`, and has `parameters`. The same
    /// query keeps the rows and the jobs. Another keeps the configs, and starts a revision with new jobs.
    ///
    /// This is for a query engine to call, as the crate `bifolio-datafusion` does.
    pub fn define(
        &self,
        name: &str,
        definition: &Definition,
        schema: &SchemaRef,
        parameters: &[String],
        evaluate: Evaluate,
    ) -> Result<()> {
        let catalog = self.writable()?;
        let id = u128::from_le_bytes(catalog.storage.random()?) as u64;
        let revision =
            Revision { number: 1, id, query: definition.query.clone(), ..Default::default() };
        let define = |manifest: &mut Manifest| {
            let partition_by = match &definition.partition_by {
                Some(columns) => stored(columns)?,
                None => manifest.partition_by(name).to_vec(),
            };
            widen(None, &Contents::new(schema.clone(), None), &partition_by)?;
            let is_column = |name: &String| partition_by.iter().any(|own| own.name == *name);
            if let Some(name) = parameters.iter().find(|name| !is_column(name)) {
                let problem = format!("only partition columns can be parameters, not {name:?}");
                return Err(Error::invalid(problem));
            }
            let schema = Schemas::encode(schema)?;
            let revision = Some(revision.clone());
            let reshaped = manifest.stamp();
            let new =
                proto::Table { schema, partition_by, revision, reshaped, ..Default::default() };
            let mut configs = Config::stored(&definition.configs)?;
            let mut revisions = match manifest.tables.get(name) {
                Some(live) if live.revision.is_none() => {
                    let problem = "it has rows of its own, and can't be materialized";
                    return Err(Error::invalid(problem));
                }
                Some(live) => {
                    check_alike(catalog, live, &new).and_then(|()| Revisions::of(manifest, name))?
                }
                None => {
                    let choices =
                        [configs, manifest.default_configs.clone(), vec![Config::new("@daily")?.0]];
                    configs = choices.into_iter().find(|it| !it.is_empty()).unwrap_or_default();
                    Revisions { live: new.clone(), shadow: None }
                }
            };
            revisions.both().for_each(|table| table.partition_by.clone_from(&new.partition_by));
            revisions.roll_out(new, definition.rollout);
            configs.iter().for_each(|config| revisions.set_configs(&config.name, Some(config)));
            revisions.check(catalog, evaluate).map(|()| revisions.store(manifest, name))
        };
        check_name(name)?;
        let defined = catalog.versions.commit(&format!("define {name:?}"), define);
        defined.map(drop).map_err(|error| error.in_table(name))
    }

    /// Adds a config to a materialized table, in place of any with its name, unless two would overlap.
    pub fn set_config(&self, table: &str, config: &Config, evaluate: Evaluate) -> Result<()> {
        let stored = Config::stored(std::slice::from_ref(config))?;
        self.revise(table, &format!("set config {:?}", config.name()), |revisions, _| {
            revisions.set_configs(config.name(), stored.first());
            revisions.check(&self.catalog, evaluate).map_err(|error| error.in_table(table))
        })
    }

    /// Removes a config if the table has it, and leaves the rows that it built.
    pub fn remove_config(&self, table: &str, config: &str) -> Result<()> {
        self.revise(table, &format!("remove config {config:?}"), |revisions, _| {
            revisions.set_configs(config, None);
            Ok(())
        })
    }

    /// Gives up a table's shadow, if it has one.
    pub fn drop_shadow(&self, table: &str) -> Result<()> {
        self.revise(table, "drop the shadow", |revisions, _| {
            revisions.shadow = None;
            Ok(())
        })
    }

    /// `change` is also told the version that it changes.
    pub(super) fn revise(
        &self,
        table: &str,
        what: &str,
        mut change: impl FnMut(&mut Revisions, u64) -> Result<()>,
    ) -> Result<()> {
        let revise = |manifest: &mut Manifest| {
            let mut revisions = Revisions::of(manifest, table)?;
            change(&mut revisions, manifest.version - 1).map(|()| revisions.store(manifest, table))
        };
        self.writable()?.versions.commit(&format!("{what} of {table:?}"), revise).map(drop)
    }
}

/// The partitions of two revisions have to be comparable.
fn check_alike(catalog: &Catalog, old: &proto::Table, new: &proto::Table) -> Result<()> {
    check_same(&old.partition_by, &new.partition_by)?;
    for (old, new) in catalog.layout(old)?.columns.iter().zip(&catalog.layout(new)?.columns) {
        if old.scale != new.scale {
            let problem = format!("it is {}, and can't become {}", old.data_type, new.data_type);
            return Err(old.annotate(Error::invalid(problem)));
        }
    }
    Ok(())
}
