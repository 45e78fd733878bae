//! What an outside reader has seen of the edited table. Each change has to be that of one edit or of some appends.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::edits::{self, EDITED, Edit, NAMES, Rows, Values};
use super::model::{Model, append_of};
use crate::{ErrorKind, Result, Store, Version};

struct Started {
    edit: Edit,
    /// The appends that had shown when it began.
    after: BTreeSet<usize>,
    /// The first of the states that the table has had since.
    first_state: usize,
    /// The number of rows that its commit has changed, once there is one.
    changed: Option<u64>,
}

#[derive(Default)]
pub struct History {
    edits: Vec<Started>,
    /// The rows of each append, until they show.
    pub appended: Rows,
    shown: BTreeSet<usize>,
    states: Vec<Rows>,
    /// The state that each exact version stands for.
    versions: Vec<(Version, usize)>,
    tags: BTreeMap<String, Rows>,
    last_version: u64,
}

impl History {
    /// A new edit, and its number.
    pub fn start(&mut self, rng: &mut StdRng, model: &Model) -> (usize, Edit) {
        let number = self.edits.len();
        let last_id = model.appends.len().checked_sub(1).map_or(1, |last| model.ids(last).end);
        let first_id = rng.random_range(0..last_id);
        let ids = first_id..first_id + rng.random_range(1..40);
        let key = rng.random_range(-5..-2);
        let [name, other] = NAMES.sample_array(rng).unwrap();
        let tag = self.tags.keys().choose(rng).cloned().unwrap_or("none".into());
        let recent = &self.versions[self.versions.len().saturating_sub(8)..];
        let edit = match rng.random_range(0..26) {
            0..3 => Edit::Delete(first_id..first_id + 3),
            3..8 => Edit::Update(ids),
            8..12 => Edit::Upsert(key..key + 2, 1000 * number as i64),
            12..15 => Edit::AddColumn(name, 1000 * number as i64),
            15..17 => Edit::Rename(name, other),
            17 => Edit::DropColumn(name),
            18 if rng.random() => Edit::DropTable,
            18..21 => Edit::Rewrite { with_new_schema: rng.random_bool(0.3) },
            21..23 => Edit::Tag(format!("tag {number}")),
            23 => Edit::Restore(tag.as_str().into()),
            24 => Edit::Restore(recent.choose(rng).map_or(1.into(), |it| it.0.clone())),
            _ => [Edit::DropTag(tag), Edit::Index, Edit::Upgrade].choose(rng).unwrap().clone(),
        };
        let first_state = self.states.len().saturating_sub(1);
        self.edits.push(Started {
            edit: edit.clone(),
            after: self.shown.clone(),
            first_state,
            changed: None,
        });
        (number, edit)
    }

    /// Takes in what the table has after one change to the storage. `author` tells the edit that drew a commit's id.
    /// Returns what kind of edit has been committed, if one has.
    pub fn observe(
        &mut self,
        store: &Store,
        model: &mut Model,
        author: impl Fn(&[u8]) -> Option<usize>,
    ) -> Option<&'static str> {
        let table = store.table(EDITED);
        let rows = match &table {
            Err(error) if error.kind() == ErrorKind::InvalidInput => Rows::new(),
            table => edits::read(table.as_ref().unwrap()).unwrap(),
        };
        let manifest = store.catalog.versions.known();
        let is_new = std::mem::replace(&mut self.last_version, manifest.version) < manifest.version;
        let is_own = |at: &usize| manifest.operation.starts_with(self.edits[*at].edit.operation());
        let committed = author(&manifest.commit_id).filter(|_| is_new).filter(is_own);
        match committed {
            Some(at) => self.check_edit(store, at, &rows),
            None => self.check_appends(model, &rows),
        }
        assert!(self.shown.is_superset(&model.settled), "an acknowledged append never showed");
        if self.states.last() != Some(&rows) {
            self.states.push(rows);
        }
        self.versions.extend(table.map(|table| (table.exact_version(), self.states.len() - 1)));
        committed.map(|at| self.edits[at].edit.operation())
    }

    fn check_appends(&mut self, model: &Model, rows: &Rows) {
        let mut expected = self.states.last().cloned().unwrap_or_default();
        let new = BTreeSet::from_iter(
            rows.keys().filter(|id| !expected.contains_key(id)).map(|&id| append_of(id)),
        );
        for append in new {
            assert!(self.shown.insert(append), "append {append} has come back");
            assert!(!model.appends[append].is_refused, "append {append} was refused");
            expected.extend(model.ids(append).map(|id| (id, self.appended[&id].clone())));
        }
        assert_eq!(*rows, expected);
    }

    fn check_edit(&mut self, store: &Store, at: usize, rows: &Rows) {
        let Started { edit, after, first_state, changed } = &self.edits[at];
        assert!(changed.is_none(), "{edit:?} is committed twice");
        let before = self.states.last().cloned().unwrap_or_default();
        let mut expected = edit.inserted();
        let mut is_passed_by = BTreeMap::new();
        let mut count = 0;
        for (&id, old) in &before {
            let mut new: Option<Values> = edit.applied(id, old);
            let is_late = id >= 0 && !after.contains(&append_of(id)) && edit.lets_appends_by();
            if is_late && new.as_ref() != Some(old) {
                let stays = rows.get(&id) == Some(old);
                let others_stay = *is_passed_by.entry(append_of(id)).or_insert(stays);
                assert_eq!(stays, others_stay, "{edit:?} tore the append of row {id}");
                new = if stays { Some(old.clone()) } else { new };
            }
            count += u64::from(new.as_ref() != Some(old));
            expected.extend(new.map(|new| (id, new)));
        }
        match edit {
            Edit::Restore(version) => expected = self.rows_in(version).clone(),
            Edit::Tag(tag) => {
                let tagged =
                    edits::read(&store.table_as_of(EDITED, tag.as_str()).unwrap()).unwrap();
                check_snapshot(&tagged, after, &self.states[*first_state..]);
                self.tags.insert(tag.clone(), tagged);
            }
            _ => {}
        }
        assert_eq!(*rows, expected, "after {edit:?} of {before:?}");
        self.edits[at].changed = Some(count);
    }

    fn rows_in(&self, version: &Version) -> &Rows {
        let exact = self.versions.iter().find(|known| known.0 == *version);
        exact.map_or_else(|| &self.tags[&version.to_string()], |known| &self.states[known.1])
    }

    /// A recent exact version and each tag still have their rows. Returns whether one had rows from the log.
    pub fn check_the_past(&self, store: &Store, rng: &mut StdRng) -> bool {
        let tags = store.tags(EDITED).unwrap_or_default();
        for tag in tags.keys() {
            let rows = edits::read(&store.table_as_of(EDITED, tag.as_str()).unwrap()).unwrap();
            assert_eq!(rows, self.tags[tag], "in {tag}");
        }
        let recent = &self.versions[self.versions.len().saturating_sub(30)..];
        let Some((version, state)) = recent.choose(rng) else { return false };
        match store.table_as_of(EDITED, version.clone()).and_then(|table| edits::read(&table)) {
            Ok(rows) => assert_eq!(rows, self.states[*state], "in version {version}"),
            Err(error) => assert_eq!(error.kind(), ErrorKind::Vacuumed, "{error}"),
        }
        version.to_string().contains('+')
    }

    /// The appends that have shown so far.
    pub fn shown(&self) -> BTreeSet<usize> {
        self.shown.clone()
    }

    pub fn check_read(&self, rows: &Rows, required: &BTreeSet<usize>) {
        check_snapshot(rows, required, &self.states);
    }

    /// An edit has taken effect if it says so, and hasn't if it says that it was refused.
    pub fn check_outcome(&self, at: usize, outcome: &Result<Option<u64>>) {
        let Started { edit, changed, first_state, after } = &self.edits[at];
        match (outcome, changed) {
            (Ok(Some(count)), Some(changed)) => assert_eq!(count, changed, "{edit:?}"),
            (Ok(Some(0)), None) => {
                let is_spared = |(id, old): (&i64, &Values)| {
                    !after.contains(&append_of(*id)) || edit.applied(*id, old).as_ref() == Some(old)
                };
                let mut states = self.states[*first_state..].iter();
                assert!(states.any(|rows| rows.iter().all(is_spared)), "{edit:?} missed its rows");
            }
            (Ok(_), None) => {
                assert!(matches!(edit, Edit::Index | Edit::Upgrade), "{edit:?} is lost")
            }
            (Err(error), Some(_)) if !matches!(edit, Edit::Index) => {
                let is_refusal =
                    matches!(error.kind(), ErrorKind::Conflict | ErrorKind::InvalidInput);
                assert!(!is_refusal, "{edit:?} took effect, but says: {error}");
            }
            _ => {}
        }
    }
}

/// A snapshot is one of the states that the table has had, but for appends that came while it was taken.
fn check_snapshot(rows: &Rows, required: &BTreeSet<usize>, states: &[Rows]) {
    let mut appends = required.clone();
    appends.extend(rows.keys().map(|&id| append_of(id)));
    let counts = |(id, _): &(&i64, &Values)| **id < 0 || appends.contains(&append_of(**id));
    assert!(
        states.iter().any(|state| state.iter().filter(counts).eq(rows)),
        "it never had {rows:?}"
    );
}
