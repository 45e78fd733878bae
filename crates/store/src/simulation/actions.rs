//! What the simulated processes do, and what may come of it.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::time::Duration;

use arrow_array::{RecordBatch, RecordBatchIterator};
use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};

use super::edits::{self, EDITED, NAMES, Rows, Values};
use super::model::{self, Seen, day_of};
use super::replaces::PARTITIONED;
use super::runs::{self, MATERIALIZED};
use super::world::{EDIT, Task};
use super::{Member, Running, Scenario, Simulation, open_with};
use crate::ingest::Scope;
use crate::{Error, ErrorKind, Partitions, Result, Rollout, Store, StoreOptions, replace};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Open,
    Append,
    Upload,
    Commit,
    Flush,
    Bulk,
    Compact,
    Vacuum,
    Read,
    Replace,
    Define,
    Run,
    Flip,
    Edit,
}

pub enum Done {
    Nothing,
    Compacted,
    Committed(usize),
    Edited(usize, Result<Option<u64>>),
    ReadEdited(Rows, BTreeSet<usize>),
    /// A table's rows, and the appends that had settled before its snapshot.
    Read(&'static str, Seen, BTreeSet<usize>),
}

pub type Outcome = Result<Done>;

impl Simulation {
    pub fn start_action(&mut self) {
        use Action::*;
        let own: &[_] = match self.scenario {
            Scenario::Appends => {
                &[(Append, 16), (Upload, 5), (Commit, 8), (Flush, 3), (Bulk, 3), (Vacuum, 4)]
            }
            Scenario::Replaces => {
                &[(Append, 16), (Upload, 5), (Commit, 8), (Flush, 3), (Replace, 5), (Vacuum, 1)]
            }
            Scenario::Runs => &[(Run, 20), (Define, 2), (Flip, 6), (Vacuum, 1)],
            Scenario::Edits => {
                &[(Append, 18), (Upload, 2), (Commit, 2), (Bulk, 4), (Edit, 30), (Vacuum, 2)]
            }
        };
        let weights = [&[(Open, 1), (Compact, 4), (Read, 3)], own].concat();
        let action = weights.choose_weighted(&mut self.rng, |each| each.1).unwrap().0;
        let is_alive = |at: &usize| !self.members[*at].process.is_dead.load(Ordering::SeqCst);
        let alive = (0..self.members.len()).filter(is_alive);
        // Mostly one process streams, and takeovers are the exception.
        let member = match action {
            Open => None,
            Append | Upload | Commit if self.rng.random_bool(0.85) => alive.max(),
            _ => alive.choose(&mut self.rng),
        };
        let Some(member) = member else {
            let skew = Duration::from_secs(self.rng.random_range(0..30));
            let (process, store) = open_with(&self.world, skew, StoreOptions::default());
            return self.members.push(Member {
                process,
                store: store.into(),
                receipts: Vec::new(),
            });
        };
        let store = self.members[member].store.clone();
        let table = *self.scenario.tables().choose(&mut self.rng).unwrap();
        let rows = self.rng.random_range(1..4);
        let schema = [0, 0, 0, 1, 1, 2, 3][self.rng.random_range(0..7)];
        let is_busy =
            self.running.iter().any(|each| (each.member, each.action) == (member, action));
        self.trace.push(format!(
            "{member} starts {action:?}, after {} appends",
            self.model.appends.len()
        ));
        let nothing = |_| Ok(Done::Nothing);
        let task = match action {
            Open => return,
            Append => {
                let (number, batch) = self.add_append(table, rows, schema, Some(member));
                match store.submit(table, [batch]) {
                    Ok(receipt) => self.members[member].receipts.push((number, receipt)),
                    Err(error) => self.note_failure(number, &error),
                }
                if is_busy {
                    return;
                }
                Task::start(move || {
                    while store.writer.log_step() {}
                    Ok(Done::Nothing)
                })
            }
            Upload => Task::start(move || {
                store.writer.seal_due();
                nothing(store.writer.flusher.upload_step())
            }),
            Commit => Task::start(move || nothing(store.writer.flusher.commit_step())),
            Flush if is_busy => return,
            Flush => Task::start(move || store.writer.flush(Scope::All).map(|()| Done::Nothing)),
            Bulk if self.scenario == Scenario::Edits => {
                let (number, batch) = self.add_append(table, rows, schema, None);
                let process = self.members[member].process.clone();
                Task::start(move || {
                    let shared = Store::open_in(process, StoreOptions::default().shared(true))?;
                    shared.append(table, [batch]).map(|()| Done::Committed(number))
                })
            }
            Edit => {
                let (number, edit) = self.history.start(&mut self.rng, &self.model);
                self.trace.push(format!("{member} starts {edit:?}"));
                Task::start(move || {
                    EDIT.set(Some(number));
                    Ok(Done::Edited(number, edit.run(&store)))
                })
            }
            Read if self.scenario == Scenario::Edits => {
                let required = self.history.shown();
                Task::start(move || {
                    Ok(Done::ReadEdited(edits::read(&store.table(EDITED)?)?, required))
                })
            }
            Bulk => {
                let (number, batch) = self.model.add(table, rows, schema, None);
                let token = self.rng.random_bool(0.5).then(|| number.to_string());
                Task::start(move || {
                    let stage = || {
                        store.stage(
                            table,
                            RecordBatchIterator::new([Ok(batch.clone())], batch.schema()),
                        )
                    };
                    let staged = [stage()?];
                    // As a job would that can't tell whether its first try got through.
                    let first = store.commit(&staged, token.as_deref());
                    store
                        .commit(&staged, token.as_deref())
                        .or(first)
                        .map(|_| Done::Committed(number))
                })
            }
            Compact => Task::start(move || {
                Ok(if store.compact(table)?.written > 0 { Done::Compacted } else { Done::Nothing })
            }),
            Vacuum => {
                let retain = Duration::from_secs([0, 0, 5, 30][self.rng.random_range(0..4)]);
                Task::start(move || store.vacuum(retain).map(|_| Done::Nothing))
            }
            Replace => {
                let (number, batch) = self.model.add(table, rows, 0, None);
                self.replaces.began.insert(number, self.model.settled.clone());
                let days = Partitions::all().values("day", self.model.ids(number).map(day_of));
                Task::start(move || {
                    let rows = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
                    let staged = [store.stage(table, rows)?];
                    // As a job would that can't tell whether its first try got through.
                    let once = replace::Replace {
                        store: &store,
                        table,
                        partitions: &days,
                        options: Default::default(),
                    };
                    let replace = || once.commit(&staged);
                    let first = replace();
                    replace().or(first).map(|_| Done::Committed(number))
                })
            }
            Define => {
                let query = self.step as i64;
                let at_once = self.rng.random_bool(0.2);
                self.runs.at_once.extend(at_once.then_some(query));
                let rollout = if at_once { Rollout::AtOnce } else { Rollout::Shadow };
                Task::start(move || runs::define(&store, query, rollout).map(|()| Done::Nothing))
            }
            Run => {
                let start = self.rng.random_range(0..2);
                Task::start(move || {
                    runs::run(&store, table, start..start + rows).map(|()| Done::Nothing)
                })
            }
            Flip => Task::start(move || store.flip(MATERIALIZED).map(|()| Done::Nothing)),
            Read if self.scenario == Scenario::Runs => {
                Task::start(move || runs::check(&store.table(table)?).map(|()| Done::Nothing))
            }
            Read => {
                let required = self.model.settled.clone();
                Task::start(move || match store.table(table) {
                    Err(error) if error.kind() == ErrorKind::InvalidInput => {
                        Ok(Done::Read(table, Vec::new(), required))
                    }
                    snapshot => Ok(Done::Read(table, model::read(&snapshot?)?, required)),
                })
            }
        };
        self.running.push(Running { member, action, task, stalled_until: 0 });
    }

    fn add_append(
        &mut self,
        table: &'static str,
        rows: i64,
        schema: usize,
        process: Option<usize>,
    ) -> (usize, RecordBatch) {
        let (number, batch) = self.model.add(table, rows, schema, process);
        if self.scenario != Scenario::Edits {
            return (number, batch);
        }
        let name = NAMES[schema % 2];
        let values = |id| (id, Values::from([("n".into(), 0), (name.into(), id)]));
        let rows = Rows::from_iter(self.model.ids(number).map(values));
        self.history.appended.extend(rows.clone());
        (number, edits::batch_of(&rows, &["n", name]))
    }

    fn note_failure(&mut self, append: usize, error: &Error) {
        assert_ne!(error.kind(), ErrorKind::Corrupt, "{error}");
        self.model.appends[append].is_refused = error.kind() == ErrorKind::InvalidInput;
        self.events.insert(format!("Append: {:?}", error.kind()));
    }

    pub fn collect_outcomes(&mut self) {
        let ended: Vec<_> =
            self.running.extract_if(.., |each| each.task.next_call.is_none()).collect();
        for Running { action, task, .. } in ended {
            let outcome = task.result().and_then(|done| match done {
                Done::Edited(number, outcome) => {
                    self.history.check_outcome(number, &outcome);
                    outcome.map(|_| Done::Nothing)
                }
                done => Ok(done),
            });
            match outcome {
                Ok(Done::Nothing | Done::Edited(..)) => {}
                Ok(Done::ReadEdited(rows, required)) => self.history.check_read(&rows, &required),
                Ok(Done::Compacted) => _ = self.events.insert("a compaction".into()),
                Ok(Done::Committed(append)) => _ = self.model.settled.insert(append),
                Ok(Done::Read(PARTITIONED, seen, required)) => {
                    self.replaces.check(&self.model, &seen, &required)
                }
                Ok(Done::Read(table, seen, required)) => self.model.check(table, &seen, &required),
                Err(error) => {
                    assert_ne!(error.kind(), ErrorKind::Corrupt, "{error}");
                    self.events.insert(format!("{action:?}: {:?}", error.kind()));
                }
            }
        }
        for member in 0..self.members.len() {
            for (append, receipt) in std::mem::take(&mut self.members[member].receipts) {
                match receipt.wait_for(Duration::ZERO) {
                    None => self.members[member].receipts.push((append, receipt)),
                    Some(Ok(())) => _ = self.model.settled.insert(append),
                    Some(Err(error)) => self.note_failure(append, &error),
                }
            }
        }
    }
}
