//! Processes that share one store, interleaved call by call, with failures, stalls and crashes.
//!
//! `BIFOLIO_SEEDS=17..18 cargo test -p bifolio-store --lib simulation` replays a seed and prints its steps.

mod actions;
mod edits;
mod history;
mod model;
mod replaces;
mod runs;
mod seeds;
mod vacuums;
mod world;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bifolio::Compatibility;
use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

use self::actions::{Action, Outcome};
use self::edits::EDITED;
use self::history::History;
use self::model::{Model, TABLES};
use self::replaces::{PARTITIONED, Replaces};
use self::runs::{MATERIALIZED, Runs};
use self::world::{Fate, Process, Task, World};
use crate::log::FENCE_LEN;
use crate::storage::{DATA, LOG, Storage};
use crate::{Defaults, ErrorKind, Receipt, Rollout, Store, StoreOptions, TableOptions, lock};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Scenario {
    Appends,
    Replaces,
    Runs,
    Edits,
}

impl Scenario {
    fn tables(self) -> &'static [&'static str] {
        match self {
            Self::Appends => &TABLES,
            Self::Replaces => &[PARTITIONED],
            Self::Runs => &[MATERIALIZED, "m@shadow"],
            Self::Edits => &[EDITED],
        }
    }

    /// Edits take many calls, and would crowd each other out if they started as often.
    fn chance_to_go_on(self) -> f64 {
        if self == Self::Edits { 0.975 } else { 0.91 }
    }

    fn prepare(self, store: &Store) -> crate::Result<()> {
        match self {
            Self::Appends => Ok(()),
            Self::Replaces => {
                store.create_table(PARTITIONED, TableOptions::default().partition_by(["day"]))
            }
            Self::Runs => runs::define(store, 0, Rollout::Shadow),
            Self::Edits => store
                .set_defaults(&Defaults { partition_by: vec!["day".into()], configs: Vec::new() }),
        }
    }
}

struct Member {
    process: Arc<Process>,
    store: Arc<Store>,
    /// The appends that wait for the log.
    receipts: Vec<(usize, Receipt)>,
}

struct Running {
    member: usize,
    action: Action,
    task: Task<Outcome>,
    stalled_until: usize,
}

struct Simulation {
    rng: StdRng,
    world: Arc<Mutex<World>>,
    scenario: Scenario,
    model: Model,
    replaces: Replaces,
    runs: Runs,
    history: History,
    members: Vec<Member>,
    running: Vec<Running>,
    observer: Store,
    step: usize,
    /// The calls so far, and at which the process that makes it is to crash.
    calls: usize,
    crash_at: Option<usize>,
    /// The chance of each fault at a call, and the calls that are to fail because the last one did.
    fault_rate: f64,
    outage: usize,
    trace: Vec<String>,
    /// The rare things that have happened.
    events: BTreeSet<String>,
}

fn open(world: &Arc<Mutex<World>>, skew: Duration, read_only: bool) -> (Arc<Process>, Store) {
    open_with(world, skew, StoreOptions::default().read_only(read_only))
}

fn open_with(
    world: &Arc<Mutex<World>>,
    skew: Duration,
    options: StoreOptions,
) -> (Arc<Process>, Store) {
    let process = Arc::new(Process { world: world.clone(), is_dead: Arc::default(), skew });
    (
        process.clone(),
        Store::open_in(process, options.flush_after(Duration::from_secs(20))).unwrap(),
    )
}

impl Simulation {
    fn run(scenario: Scenario, seed: u64, steps: usize, crash_at: Option<usize>) -> Self {
        let world = Arc::default();
        let mut rng = StdRng::seed_from_u64(seed);
        // A third of the stores start in format 1.
        let compatibility =
            if seed % 3 == 2 { Compatibility::Release1 } else { Compatibility::Latest };
        let options = StoreOptions::default().compatibility(compatibility);
        scenario.prepare(&open_with(&world, Duration::ZERO, options).1).unwrap();
        let mut simulation = Self {
            observer: open(&world, Duration::ZERO, true).1,
            fault_rate: [0.0, 0.004, 0.02][rng.random_range(0..3)],
            model: Model::default(),
            replaces: Replaces::default(),
            runs: Runs::default(),
            history: History::default(),
            scenario,
            members: Vec::new(),
            running: Vec::new(),
            step: 0,
            calls: 0,
            outage: 0,
            trace: vec![format!("{scenario:?}, seed {seed}, crash at {crash_at:?}")],
            events: BTreeSet::new(),
            rng,
            world,
            crash_at,
        };
        while simulation.step < steps || !simulation.running.is_empty() {
            simulation.take_step(simulation.step < steps);
        }
        simulation.check_the_end();
        simulation
    }

    fn take_step(&mut self, may_start: bool) {
        self.step += 1;
        lock(&self.world).time += Duration::from_millis(100);
        let is_ready = |at: &usize| self.running[*at].stalled_until < self.step || !may_start;
        match (0..self.running.len()).filter(is_ready).choose(&mut self.rng) {
            Some(at) if !may_start || self.rng.random_bool(self.scenario.chance_to_go_on()) => {
                self.advance(at)
            }
            _ => self.start_action(),
        }
        self.take_in_changes();
        let mut world = lock(&self.world);
        if (self.running.is_empty() || self.rng.random_bool(0.02))
            && let Some((key, bytes)) = world.late.pop()
        {
            self.trace.push(format!("{key} arrives late"));
            world.create(&key, bytes);
            drop(world);
            self.take_in_changes();
        }
    }

    fn take_in_changes(&mut self) {
        let mut has_changed = std::mem::take(&mut lock(&self.world).has_changed);
        // An edit's outcome is compared with what its commit was seen to do.
        if self.scenario == Scenario::Edits && std::mem::take(&mut has_changed) {
            self.check();
        }
        let settled = self.model.settled.len();
        self.collect_outcomes();
        if has_changed || self.model.settled.len() > settled {
            self.check();
        }
    }

    /// Lets one task make its next call, or stalls it before that.
    fn advance(&mut self, at: usize) {
        let rng = &mut self.rng;
        let Running { member, action, task, stalled_until } = &mut self.running[at];
        let process = &self.members[*member].process;
        let call = task.next_call.clone().unwrap();
        let chance_to_stall = match call.split(' ').next() {
            Some("open") if *action == Action::Read => 0.5,
            Some("create") => 0.1,
            _ => 0.01,
        };
        if *stalled_until == 0 && rng.random_bool(chance_to_stall) {
            *stalled_until = self.step + rng.random_range(30..650);
            return;
        }
        let mut chance = || rng.random_bool(self.fault_rate);
        let crashes =
            self.crash_at == Some(self.calls) || (chance() && self.calls.is_multiple_of(2));
        if chance() {
            self.outage = self.step % 12;
        }
        let fate = match self.outage.checked_sub(1) {
            Some(left) => {
                self.outage = left;
                [Fate::Fails, Fate::SucceedsButReportsFailure, Fate::IsLate][rng.random_range(0..3)]
            }
            // What it sent just before it died may still arrive.
            None if crashes => {
                [Fate::Fails, Fate::SucceedsButReportsFailure, Fate::IsLate][self.step % 3]
            }
            None if *action == Action::Vacuum
                && call.starts_with("create manifest")
                && rng.random_bool(0.4) =>
            {
                Fate::DiskIsFull
            }
            None if rng.random_bool(5.0 * self.fault_rate) => Fate::Conflicts,
            None => Fate::Succeeds,
        };
        self.trace.push(format!("{member} {action:?}: {call} {fate:?}, crashes: {crashes}"));
        self.calls += 1;
        task.advance(fate);
        process.is_dead.fetch_or(crashes, Ordering::SeqCst);
    }

    fn check(&mut self) {
        let tables = self.scenario.tables().iter().flat_map(|name| self.observer.table(name));
        let event = match self.scenario {
            Scenario::Appends => return self.check_appends(),
            Scenario::Replaces => {
                let seen = model::read(&self.observer.table(PARTITIONED).unwrap()).unwrap();
                self.replaces.observe(&mut self.model, seen).then_some("a replace of appended rows")
            }
            Scenario::Edits => {
                let draws = lock(&self.world).draws.clone();
                let author =
                    |id: &[u8]| draws[u128::from_le_bytes(id.try_into().unwrap()) as usize - 1];

                let committed = self.history.observe(&self.observer, &mut self.model, author);
                if self.rng.random_bool(0.3)
                    && self.history.check_the_past(&self.observer, &mut self.rng)
                {
                    self.events.insert("an exact version".into());
                }
                committed
            }
            Scenario::Runs => {
                (tables.filter(|table| self.runs.observe(table)).count() > 0).then_some("a flip")
            }
        };
        self.events.extend(event.map(Into::into));
    }

    /// Each settled append is there once, and each other whole or not at all.
    fn check_appends(&mut self) {
        let fresh = self.rng.random_bool(0.1).then(|| open(&self.world, Duration::ZERO, true).1);
        let store = fresh.as_ref().unwrap_or(&self.observer);
        let required = self.model.settled.clone();
        for name in TABLES {
            let seen = match store.table(name) {
                Err(error) if error.kind() == ErrorKind::InvalidInput => Vec::new(),
                table => model::read(&table.unwrap()).unwrap(),
            };
            self.model.check(name, &seen, &required);
        }
        // The oldest version that is retained is whole too.
        if let Some(store) = fresh {
            let oldest = store.history().unwrap()[0].version;
            for table in TABLES.iter().map(|name| store.table_at(name, oldest)) {
                match table {
                    Ok(table) => self.model.check(
                        table.name(),
                        &model::read(&table).unwrap(),
                        &BTreeSet::new(),
                    ),
                    Err(error) => assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}"),
                }
            }
        }
    }

    /// A flush and a vacuum leave the rows, and nothing else but fences.
    fn check_the_end(&mut self) {
        lock(&self.world).late.clear();
        let (process, store) = open(&self.world, Duration::ZERO, false);
        store.flush().unwrap();
        if self.scenario == Scenario::Edits
            && let Ok(tags) = store.tags(EDITED)
        {
            store.vacuum(Duration::ZERO).unwrap();
            self.history.check_the_past(&store, &mut self.rng);
            tags.keys().for_each(|tag| store.drop_tag(EDITED, tag).unwrap());
            store.compact(EDITED).unwrap();
        }
        store.vacuum(Duration::ZERO).unwrap();
        self.check();
        assert_eq!(format!("{:?}", store.verify()), "Ok([])");
        let tables = self.scenario.tables().iter().filter_map(|name| store.table(name).ok());
        let files = tables
            .inspect(|table| assert_eq!(table.num_logged_rows(), 0))
            .map(|table| table.num_files());
        assert_eq!(process.list(DATA, "").unwrap().len(), files.sum::<usize>());
        assert!(process.list(LOG, "").unwrap().iter().all(|slot| slot.size == FENCE_LEN));
        self.events
            .extend(lock(&self.world).revived.iter().map(|folder| format!("a revived {folder}")));
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}\n{}", self.trace.join("\n"), self.trace[0]);
        }
    }
}
