//! Makes a shadow live, once it has all the partitions that its table has.

use std::collections::BTreeMap;

use super::revisions::Revisions;
use crate::partition::{Region, Set};
use crate::read::Snapshot;
use crate::record::proto;
use crate::{Error, Partitions, Result, Store};

impl Store {
    /// The partitions that a table has and its shadow lacks.
    pub fn lacking(&self, table: &str) -> Result<Vec<Partitions>> {
        let manifest = self.readable()?.versions.latest()?;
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
            let lacking = self.lacking_in(base, table, revisions)?;
            if let Some(shadow) = revisions.shadow.take_if(|_| lacking.is_empty()) {
                flipped = id(&shadow);
                revisions.live = shadow;
                return Ok(());
            }
            let shown =
                Vec::from_iter(lacking.iter().take(8).map(Partitions::to_string)).join("; ");
            Err(Error::invalid(format!("its shadow still lacks {shown}")).in_table(table))
        })
    }

    /// Only runs write these tables, so their overwrites tell all that they have.
    fn lacking_in(
        &self,
        version: u64,
        table: &str,
        revisions: &Revisions,
    ) -> Result<Vec<Partitions>> {
        let shadow = revisions.shadow.as_ref();
        let shadow = shadow.ok_or_else(|| Error::invalid("it has no shadow").in_table(table))?;
        let snapshot = |it| Snapshot::new(self.catalog.clone(), table, version, it, Vec::new());
        let live = snapshot(&revisions.live)?;
        let has = snapshot(shadow)?.overwritten()?;
        let layout = &live.layout;
        let mut wanted = BTreeMap::<Region, Vec<Set>>::new();
        for region in live.overwritten()? {
            let along = layout.axis.map(|axis| region.set(axis).clone());
            wanted.entry(layout.across_axis(&region)).or_default().extend(along);
        }
        let lacking = |(across, along): (Region, Vec<Set>)| {
            let mut wider =
                has.iter().filter(|region| layout.across_axis(region).includes(&across));
            let Some(axis) = layout.axis else { return wider.next().is_none().then_some(across) };
            let left =
                Set::union(&along).without(&Set::union(wider.map(|region| region.set(axis))));
            (!left.is_empty()).then(|| across.with(axis, left))
        };
        let regions = wanted.into_iter().filter_map(lacking);
        Ok(regions.map(|region| layout.partitions(&region)).collect())
    }
}
