//! Which partitions of a snapshot are present: those with rows, and those that a replace or a run covered.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::SystemTime;

use super::Table;
use super::snapshot::Snapshot;
use crate::partition::{Key, MOST_LISTED, Point, Region, Set, from_micros};
use crate::{PartitionValue, Result};

/// The partitions that are present along one column. The one for null is left out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Availability {
    /// The table's axis: its first partition column of periods, or else of integers that count up. Without
    /// one, this is its first partition column, and has no holes.
    pub column: Option<String>,
    /// The first that is present.
    pub min: Option<PartitionValue>,
    /// The last that is present.
    pub max: Option<PartitionValue>,
    /// How many partitions of the axis lie from `min` to `max`, present or not.
    pub span: u64,
    /// Those between the two that are missing, in order.
    pub holes: Vec<Hole>,
    /// What writers have last declared: the earliest for any of these partitions, and none if one has none.
    pub valid_through: Option<SystemTime>,
    /// The same for each value of the required columns, but the axis. The table as a whole has a hole only
    /// where all of these have one.
    pub groups: Vec<(BTreeMap<String, PartitionValue>, Availability)>,
}

/// Neighbouring partitions that are missing.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Hole {
    /// The first that is missing.
    pub first: PartitionValue,
    /// The last that is missing.
    pub last: PartitionValue,
    /// Their positions, counted from the `min` of the availability.
    pub positions: Range<u64>,
}

impl Table {
    /// Which partitions are present, and how fresh they are. A partition is present once it has a row, or
    /// once a replace or a run has covered it. It stays so when its rows are deleted.
    pub fn availability(&self) -> Result<Availability> {
        let layout = &self.0.layout;
        let present = self.0.present()?;
        let is_grouping =
            |at: &usize| layout.columns[*at].declared.required && Some(*at) != layout.axis;
        let grouping = Vec::from_iter((0..layout.columns.len()).filter(is_grouping));
        let has = |region: &Region, group: &Key| {
            grouping.iter().zip(group).all(|(&at, point)| region.set(at).contains(point))
        };
        // A region that can't be listed, such as a range of strings, adds to groups but makes none.
        let mut groups = BTreeMap::<Key, Vec<&Region>>::new();
        let mut unlisted = Vec::new();
        for region in present.iter().filter(|_| !grouping.is_empty()) {
            match region.points(&grouping, MOST_LISTED) {
                Some(keys) => {
                    keys.into_iter().for_each(|key| groups.entry(key).or_default().push(region))
                }
                None => unlisted.push(region),
            }
        }
        // A declaration may be for only some values of a column that isn't required.
        let valid_through = |group: &Key, regions: &[&Region]| {
            let validities = self.0.stored.validities.iter();
            let own = Vec::from_iter(validities.filter(|it| has(it.region(), group)));
            let each = regions.iter().map(|region| {
                own.iter().rfind(|it| it.region().meets(region)).map(|it| it.through)
            });
            each.min().unwrap_or(own.last().map(|it| it.through)).map(from_micros)
        };
        let group = |(group, mut regions): (Key, Vec<&Region>)| {
            regions.extend(unlisted.iter().filter(|region| has(region, &group)));
            let columns = grouping.iter().map(|&at| &layout.columns[at]).zip(&group);
            let values =
                columns.map(|(it, point)| (it.declared.name.clone(), it.scale.value(point)));
            let valid_through = valid_through(&group, &regions);
            (values.collect(), Availability { valid_through, ..self.0.extent(&regions) })
        };
        let groups = Vec::from_iter(groups.into_iter().map(group));
        let earliest = groups.iter().map(|(_, group)| group.valid_through).min();
        let all = Vec::from_iter(&present);
        let valid_through = earliest.unwrap_or_else(|| valid_through(&Key::new(), &all));
        Ok(Availability { valid_through, groups, ..self.0.extent(&all) })
    }
}

impl Snapshot {
    /// What replaces and runs have made present.
    pub fn overwritten(&self) -> Result<Vec<Region>> {
        let regions = self.overwrites()?.iter().map(|overwrite| match self.layout.axis {
            Some(axis) => overwrite.region().with(axis, overwrite.present().clone()),
            None => overwrite.region().clone(),
        });
        Ok(regions.filter(|region| !region.sets.iter().any(Set::is_empty)).collect())
    }

    pub fn present(&self) -> Result<Vec<Region>> {
        let with_rows = self.partitions().iter().map(|it| Region::of_key(&it.key));
        Ok(with_rows.chain(self.overwritten()?).collect())
    }

    fn extent(&self, regions: &[&Region]) -> Availability {
        let at = self.layout.axis.unwrap_or(0);
        let Some(column) = self.layout.columns.get(at) else { return Availability::default() };
        let sets = regions.iter().map(|region| region.set(at));
        let is_known = |set: &&Set| self.layout.axis.is_some() || set.points(MOST_LISTED).is_some();
        let set = Set::union(sets.filter(is_known)).within(&column.scale.domain());
        let value = |point: &Point| column.scale.value(point);
        let first = set.bounds.first();
        let last = set.bounds.last().and_then(Point::previous);
        let position = |point: &Point| Some(point.as_ordinal()?.abs_diff(first?.as_ordinal()?));
        let hole = |[start, end]: &[Point; 2]| {
            let positions = position(start)?..position(end)?;
            Some(Hole { first: value(start), last: value(&end.previous()?), positions })
        };
        let along_axis = last.as_ref().filter(|_| self.layout.axis.is_some());
        let gaps = along_axis.map_or_else(Set::default, |_| set.hull().without(&set));
        Availability {
            column: Some(column.declared.name.clone()),
            min: first.map(value),
            max: last.as_ref().map(value),
            span: along_axis.and_then(position).map_or(0, |last| last.saturating_add(1)),
            holes: gaps.ranges().filter_map(hole).collect(),
            ..Availability::default()
        }
    }
}
