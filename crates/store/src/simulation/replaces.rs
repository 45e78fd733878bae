//! A partitioned table that is appended to and replaced, and what a reader may see of it.

use std::collections::{BTreeMap, BTreeSet};

use super::model::{Model, Seen, append_of, day_of};

pub const PARTITIONED: &str = "p";

/// The time from one replace to the next.
#[derive(Clone, Default)]
struct Era {
    /// For each day, the replace that put it in place. Each has one row for each of its days.
    owners: BTreeMap<i64, usize>,
    /// The rows that replaces have removed so far.
    dropped: BTreeSet<i64>,
}

#[derive(Default)]
pub struct Replaces {
    /// For each, the appends that had settled when it began.
    pub began: BTreeMap<usize, BTreeSet<usize>>,
    eras: Vec<Era>,
    last: Seen,
    ever_seen: BTreeSet<usize>,
}

impl Replaces {
    fn owners(&self, seen: &Seen) -> BTreeMap<i64, usize> {
        let own =
            Vec::from_iter(seen.iter().filter(|&&id| self.began.contains_key(&append_of(id))));
        let owners = BTreeMap::from_iter(own.iter().map(|&&id| (day_of(id), append_of(id))));
        assert_eq!(owners.len(), own.len(), "a day has the rows of two replaces: {seen:?}");
        owners
    }

    /// Takes in what the table has after a step, in which at most one replace was committed. Returns
    /// whether that removed any appended rows.
    pub fn observe(&mut self, model: &mut Model, seen: Seen) -> bool {
        let owners = self.owners(&seen);
        let mut era = self.eras.last().cloned().unwrap_or_default();
        let mut has_removed = false;
        if let Some(&new) = owners.values().find(|owner| !self.ever_seen.contains(owner)) {
            let days = BTreeSet::from_iter(model.ids(new).map(day_of));
            let mut fates = BTreeMap::new();
            for &id in self.last.iter().filter(|&&id| days.contains(&day_of(id))) {
                let append = append_of(id);
                let stays = seen.contains(&id);
                assert!(
                    !stays || !self.began[&new].contains(&append),
                    "replace {new} left row {id}"
                );
                assert_eq!(
                    *fates.entry(append).or_insert(stays),
                    stays,
                    "replace {new} tore {append}"
                );
                era.dropped.extend((!stays).then_some(id));
                has_removed |= !stays && !self.began.contains_key(&append);
            }
            self.eras.push(Era { owners, ..era });
        }
        self.ever_seen.extend(seen.iter().map(|&id| append_of(id)));
        assert!(self.ever_seen.is_superset(&model.settled), "an acknowledged write never showed");
        model.settled.clone_from(&self.ever_seen);
        assert!(
            self.eras.last().is_none_or(|era| era.owners == self.owners(&seen)),
            "{seen:?} is a step back"
        );
        self.check(model, &seen, &self.ever_seen);
        self.last = seen;
        has_removed
    }

    /// A snapshot is of one era, and has all that is left in that of each append that it has any of.
    pub fn check(&self, model: &Model, seen: &Seen, required: &BTreeSet<usize>) {
        let owners = self.owners(seen);
        let first = Era::default();
        let era = self.eras.iter().chain([&first]).find(|era| era.owners == owners);
        let dropped = &era.unwrap_or_else(|| panic!("{seen:?} is a mix of eras")).dropped;
        let appends =
            BTreeSet::from_iter(seen.iter().map(|&id| append_of(id)).chain(required.clone()));
        let expected =
            appends.iter().flat_map(|&it| model.ids(it)).filter(|id| !dropped.contains(id));
        let mut seen = seen.clone();
        seen.sort_unstable();
        assert_eq!(seen, Vec::from_iter(expected));
    }
}
