//! Finds columns that are cheaper to store against others, from the first rows of a file.
//!
//! A *dependent* column leans on one or two *references*, which lean on none. Each column is tried
//! against a bounded number of its neighbours, so the time grows with the columns and not their square.

mod maps;
mod sample;
mod sums;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub use self::sample::Candidate;
use self::sample::{Found, Sampled};
use crate::format::proto::Relation;
use crate::pool::JobQueue;

/// Fewer rows than this show too little, and are too few to gain from.
pub const MIN_ROWS: usize = 512;
/// How many columns on either side are tried, at most.
const MAX_NEIGHBOURS: usize = 12;

/// How many of the best relations are each given the first pick.
const MAX_REVISIONS: usize = 64;

/// A leaf that leans on others.
pub struct Dependent {
    pub relation: Relation,
    /// The leaf of each of the relation's terms.
    pub references: Vec<usize>,
    /// For floats, the power of ten that makes them the integers that are predicted.
    pub exponent: u8,
}

/// The relations of a file, by leaf.
#[derive(Default)]
pub struct RelationPlan {
    pub dependents: HashMap<usize, Arc<Dependent>>,
    /// The references that others are mapped from.
    pub keys: HashSet<usize>,
    /// The leaves that each has to be cut with, itself included: references first.
    groups: HashMap<usize, Arc<[usize]>>,
}

impl RelationPlan {
    /// The candidates all hold the same rows.
    pub fn find(candidates: &[Candidate], jobs: &JobQueue) -> Self {
        let rows = candidates.first().map_or(0, |first| first.values.rows());
        if candidates.len() < 2 {
            return Self::default();
        }
        let columns =
            Vec::from_iter(jobs.map(candidates.iter(), 4, Sampled::new).into_iter().flatten());
        let reach = (rows / MIN_ROWS).clamp(2, MAX_NEIGHBOURS);
        let unforced = Vec::from_iter((0..columns.len()).filter(|&at| !columns[at].is_forced()));
        let found = jobs.map(unforced.into_iter(), 4, |at| {
            let column = &columns[at];
            let near = &columns[at.saturating_sub(reach)..columns.len().min(at + reach + 1)];
            let others = Vec::from_iter(near.iter().filter(|other| other.leaf != column.leaf));
            let mut found = Vec::new();
            maps::find(column, &others, &mut found);
            sums::find(column, &others, &mut found);
            found
        });
        Self::choose(found.into_iter().flatten().collect())
    }

    fn choose(mut found: Vec<Found>) -> Self {
        found.sort_by(|a, b| b.saved_bits.total_cmp(&a.saved_bits));
        let saved = |chosen: &[usize]| chosen.iter().map(|&at| found[at].saved_bits).sum::<f64>();
        let mut chosen = compatible(&found, 0..found.len());
        // A column that leans can't be leant on, so the best relation of all may be one to do without.
        for first in 1..found.len().min(MAX_REVISIONS) {
            let order = [first].into_iter().chain(chosen.iter().copied()).chain(0..found.len());
            let revised = compatible(&found, order);
            chosen = if saved(&revised) > saved(&chosen) { revised } else { chosen };
        }
        let mut plan = Self::default();
        for Found { leaf, relation, references, exponent, .. } in
            chosen.into_iter().map(|at| found[at].clone())
        {
            plan.keys.extend(relation.is_map().then_some(references[0]));
            plan.dependents.insert(leaf, Arc::new(Dependent { relation, references, exponent }));
        }
        plan.group();
        plan
    }

    fn group(&mut self) {
        let mut links: HashMap<usize, Vec<usize>> = HashMap::default();
        for (&leaf, dependent) in &self.dependents {
            links.entry(leaf).or_default().extend(&dependent.references);
            dependent
                .references
                .iter()
                .for_each(|&other| links.entry(other).or_default().push(leaf));
        }
        for &start in self.dependents.keys() {
            let mut group = Vec::new();
            let mut pending = vec![start];
            while let Some(leaf) = pending.pop() {
                if let Some(linked) = links.remove(&leaf) {
                    group.push(leaf);
                    pending.extend(linked);
                }
            }
            group.sort_by_key(|leaf| (self.dependents.contains_key(leaf), *leaf));
            let group = Arc::<[usize]>::from(group);
            self.groups.extend(group.iter().map(|&leaf| (leaf, group.clone())));
        }
    }

    pub fn has(&self, leaf: usize) -> bool {
        self.groups.contains_key(&leaf)
    }

    /// How a leaf leans on others, if it does.
    pub fn relation(&self, leaf: usize) -> Option<&Relation> {
        self.dependents.get(&leaf).map(|dependent| &dependent.relation)
    }

    pub fn group_of(&self, leaf: usize) -> Arc<[usize]> {
        self.groups.get(&leaf).cloned().unwrap_or_else(|| [leaf].into())
    }
}

/// Takes each in this order, as long as no leaf gets two and no reference leans on others.
fn compatible(found: &[Found], order: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut dependents = HashSet::default();
    let mut references = HashSet::default();
    let fits = |&at: &usize| {
        let Found { leaf, references: own, .. } = &found[at];
        let is_free = !references.contains(leaf) && own.iter().all(|own| !dependents.contains(own));
        let fits = is_free && dependents.insert(*leaf);
        references.extend(own.iter().copied().filter(|_| fits));
        fits
    };
    order.filter(fits).collect()
}
