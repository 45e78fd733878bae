//! Defines materialized tables, edits their configs, and moves from one query to the next.

use std::collections::BTreeMap;

use arrow_schema::SchemaRef;

use super::config::regions;
use super::{Config, Evaluate, revision_of, shadow_of};
use crate::commit::{check_name, widen};
use crate::files::Catalog;
use crate::partition::{PartitionColumn, Region, Set, check_same, stored};
use crate::read::Snapshot;
use crate::record::proto::{self, Manifest, Revision};
use crate::rows::Schemas;
use crate::{Error, Partitions, Result, Store};

/// How a new query takes the place of a table's old one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rollout {
    /// It fills a shadow, while the old one stays live and is kept up to date until [`Store::flip`].
    #[default]
    Shadow,
    /// It is live at once, with no rows until it has run. The shadow's own query keeps the shadow's rows.
    AtOnce,
}

/// A materialized table, or a change to one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Definition {
    query: String,
    partition_by: Option<Vec<PartitionColumn>>,
    configs: Vec<Config>,
    rollout: Rollout,
}

impl Definition {
    /// A table with the rows of a SQL query.
    pub fn new(query: impl Into<String>) -> Self {
        let query = query.into().trim().into();
        Self { query, partition_by: None, configs: Vec::new(), rollout: Rollout::default() }
    }

    /// Its partition columns. Without this, a new table gets the store's defaults. Later on, only which
    /// of them are required can change.
    pub fn partition_by(
        self,
        columns: impl IntoIterator<Item = impl Into<PartitionColumn>>,
    ) -> Self {
        Self { partition_by: Some(columns.into_iter().map(Into::into).collect()), ..self }
    }

    /// Adds a config, in place of any with its name. A new table without one gets the store's defaults, or
    /// else one that is `@daily` and incremental.
    pub fn config(mut self, config: Config) -> Self {
        self.configs.push(config);
        self
    }

    /// What to do if the table has another query.
    pub fn rollout(self, rollout: Rollout) -> Self {
        Self { rollout, ..self }
    }

    /// The query.
    pub fn query(&self) -> &str {
        &self.query
    }
}

/// The live revision of a table, and its shadow.
struct Revisions {
    live: proto::Table,
    shadow: Option<proto::Table>,
}

fn query_of(table: &proto::Table) -> Option<&String> {
    table.revision.as_ref().map(|revision| &revision.query)
}

impl Revisions {
    fn of(manifest: &Manifest, name: &str) -> Result<Self> {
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
            (revision.number, revision.configs) = (last.number + 1, last.configs);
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
    /// Creates or changes a materialized table whose query gives `schema`. The same query keeps the rows
    /// and the jobs. Another keeps the configs, and starts a revision with jobs of its own.
    ///
    /// This is for a query engine to call, as the crate `bifolio-datafusion` does.
    pub fn define(
        &self,
        name: &str,
        definition: &Definition,
        schema: &SchemaRef,
        evaluate: Evaluate,
    ) -> Result<()> {
        let catalog = &self.writable()?.catalog;
        let id = u128::from_le_bytes(catalog.storage.random()?) as u64;
        let revision =
            Revision { number: 1, id, query: definition.query.clone(), ..Default::default() };
        let define = |manifest: &mut Manifest| {
            let partition_by = match &definition.partition_by {
                Some(columns) => stored(columns)?,
                None => manifest.partition_by(name).to_vec(),
            };
            widen(None, schema, &partition_by)?;
            let (schema, revision) = (Schemas::encode(schema)?, Some(revision.clone()));
            let new = proto::Table { schema, partition_by, revision, ..Default::default() };
            let mut configs = Config::stored(&definition.configs)?;
            let mut revisions = match manifest.tables.get(name) {
                Some(live) if live.revision.is_none() => {
                    return Err(Error::invalid(
                        "it has rows of its own, and can't be materialized",
                    ));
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
            revisions.check(&self.core.catalog, evaluate).map_err(|error| error.in_table(table))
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

    /// The partitions that a table has and its shadow lacks.
    pub fn lacking(&self, table: &str) -> Result<Vec<Partitions>> {
        let manifest = self.core()?.catalog.versions.latest()?;
        self.lacking_in(manifest.version, table, &Revisions::of(&manifest, table)?)
    }

    /// Makes a table's shadow live in one commit, unless it is [`lacking`](Self::lacking) partitions. Runs
    /// of the old query are refused from then on.
    pub fn flip(&self, table: &str) -> Result<()> {
        let mut flipped = None;
        self.revise(table, "flip to the shadow", |revisions, base| {
            let id = |table: &proto::Table| table.revision.as_ref().map(|revision| revision.id);
            // A try that seemed to fail has done it.
            if flipped.is_some() && flipped == id(&revisions.live) {
                return Ok(());
            }
            let lacking = Vec::from_iter(
                self.lacking_in(base, table, revisions)?.iter().map(|it| it.to_string()),
            );
            if let Some(shadow) = revisions.shadow.take_if(|_| lacking.is_empty()) {
                (flipped, revisions.live) = (id(&shadow), shadow);
                return Ok(());
            }
            let shown = lacking[..lacking.len().min(8)].join("; ");
            Err(Error::invalid(format!("its shadow still lacks {shown}")).in_table(table))
        })
    }

    /// `change` is also told the version that it changes.
    fn revise(
        &self,
        table: &str,
        what: &str,
        mut change: impl FnMut(&mut Revisions, u64) -> Result<()>,
    ) -> Result<()> {
        let revise = |manifest: &mut Manifest| {
            let mut revisions = Revisions::of(manifest, table)?;
            change(&mut revisions, manifest.version - 1).map(|()| revisions.store(manifest, table))
        };
        self.writable()?.catalog.versions.commit(&format!("{what} of {table:?}"), revise).map(drop)
    }

    /// Only runs write these tables, so their covers tell all that they have.
    fn lacking_in(
        &self,
        version: u64,
        table: &str,
        revisions: &Revisions,
    ) -> Result<Vec<Partitions>> {
        let shadow = revisions.shadow.as_ref();
        let shadow = shadow.ok_or_else(|| Error::invalid("it has no shadow").in_table(table))?;
        let [live, shadow] = [&revisions.live, shadow]
            .map(|it| Snapshot::new(self.core.clone(), table, version, it, Vec::new()));
        let (live, has) = (live?, shadow?.covered()?);
        let (layout, mut wanted) = (&live.layout, BTreeMap::<Region, Vec<Set>>::new());
        for region in live.covered()? {
            let along = layout.axis.map(|axis| region.set(axis).clone());
            wanted.entry(layout.across_axis(&region)).or_default().extend(along);
        }
        let lacking = |(across, along): (Region, Vec<Set>)| {
            let mut wider = has.iter().filter(|region| layout.across_axis(region).covers(&across));
            let Some(axis) = layout.axis else { return wider.next().is_none().then_some(across) };
            let left =
                Set::union(&along).without(&Set::union(wider.map(|region| region.set(axis))));
            (!left.is_empty()).then(|| across.with(axis, left))
        };
        Ok(wanted
            .into_iter()
            .filter_map(lacking)
            .map(|region| layout.partitions(&region))
            .collect())
    }
}

/// The partitions of two revisions have to be comparable.
fn check_alike(catalog: &Catalog, old: &proto::Table, new: &proto::Table) -> Result<()> {
    check_same(&old.partition_by, &new.partition_by)?;
    let (old, new) = (catalog.layout(old)?, catalog.layout(new)?);
    match old.columns.iter().zip(&new.columns).find(|(old, new)| old.scale != new.scale) {
        Some((old, new)) => {
            let (before, after) = (&old.data_type, &new.data_type);
            Err(old.blame(Error::invalid(format!("it is {before}, and can't become {after}"))))
        }
        None => Ok(()),
    }
}
