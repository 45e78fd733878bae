//! Processes that share one store, interleaved call by call, with failures, stalls and crashes.
//!
//! `BIFOLIO_SEEDS=17..18 cargo test -p bifolio-store --lib simulation` replays a seed and prints its steps.

mod actions;
mod model;
mod world;

use std::collections::BTreeSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};

use self::actions::{Action, Outcome};
use self::model::{Model, TABLES};
use self::world::{Fate, Process, Task, World};
use crate::log::FENCE_LEN;
use crate::storage::{DATA, LOG, Storage};
use crate::{ErrorKind, Receipt, Store, StoreOptions, lock};

const STEPS: usize = 700;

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
    model: Model,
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
    let process = Arc::new(Process { world: world.clone(), is_dead: false.into(), skew });
    let options = StoreOptions::default().read_only(read_only).flush_after(Duration::from_secs(20));
    (process.clone(), Store::open_in(process, options).unwrap())
}

impl Simulation {
    fn run(seed: u64, steps: usize, crash_at: Option<usize>) -> Self {
        let (world, mut rng) = (Arc::default(), StdRng::seed_from_u64(seed));
        open(&world, Duration::ZERO, false);
        let mut simulation = Self {
            observer: open(&world, Duration::ZERO, true).1,
            fault_rate: [0.0, 0.004, 0.02][rng.random_range(0..3)],
            model: Model::default(),
            members: Vec::new(),
            running: Vec::new(),
            step: 0,
            calls: 0,
            outage: 0,
            trace: vec![format!("seed {seed}, crash at {crash_at:?}")],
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
            Some(at) if !may_start || self.rng.random_bool(0.85) => self.advance(at),
            _ => self.start_action(),
        }
        let mut world = lock(&self.world);
        if (self.running.is_empty() || self.rng.random_bool(0.02))
            && let Some((key, bytes)) = world.late.pop()
        {
            self.trace.push(format!("{key} arrives late"));
            world.create(&key, bytes);
        }
        let has_changed = std::mem::take(&mut world.has_changed);
        drop(world);
        let settled = self.model.settled.len();
        self.collect_outcomes();
        if has_changed || self.model.settled.len() > settled {
            self.check();
        }
    }

    /// Lets one task make its next call, or stalls it before that.
    fn advance(&mut self, at: usize) {
        let (rng, Running { member, action, task, stalled_until }) =
            (&mut self.rng, &mut self.running[at]);
        let (process, call) = (&self.members[*member].process, task.next_call.clone().unwrap());
        let chance_to_stall = match call.split(' ').next() {
            Some("open") if *action == Action::Read => 0.5,
            Some("create") => 0.1,
            _ => 0.01,
        };
        if *stalled_until == 0 && rng.random_bool(chance_to_stall) {
            *stalled_until = self.step + rng.random_range(20..400);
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
            None if rng.random_bool(5.0 * self.fault_rate) => Fate::Conflicts,
            None => Fate::Succeeds,
        };
        self.trace.push(format!("{member} {action:?}: {call} {fate:?}, crashes: {crashes}"));
        self.calls += 1;
        task.advance(fate);
        process.is_dead.fetch_or(crashes, Ordering::SeqCst);
    }

    /// Each settled append is there once, and each other whole or not at all.
    fn check(&mut self) {
        let fresh = self.rng.random_bool(0.1).then(|| open(&self.world, Duration::ZERO, true).1);
        let (store, required) =
            (fresh.as_ref().unwrap_or(&self.observer), self.model.settled.clone());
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
        store.vacuum(Duration::ZERO).unwrap();
        self.check();
        assert_eq!(format!("{:?}", store.verify()), "Ok([])");
        let tables = TABLES.iter().filter_map(|name| store.table(name).ok());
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

fn seeds() -> std::ops::Range<u64> {
    let count = std::env::var("BIFOLIO_SIMULATIONS").map_or(100, |count| count.parse().unwrap());
    let Ok(range) = std::env::var("BIFOLIO_SEEDS") else { return 0..count };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn no_mix_of_processes_and_failures_loses_or_doubles_a_row() {
    let half = |parity| {
        let seeds = seeds().filter(move |seed| seed % 2 == parity);
        std::thread::spawn(|| {
            Vec::from_iter(seeds.flat_map(|seed| Simulation::run(seed, STEPS, None).events.clone()))
        })
    };
    let events =
        BTreeSet::from_iter([half(0), half(1)].into_iter().flat_map(|half| half.join().unwrap()));
    let rare = [
        "a revived manifest",
        "a revived log",
        "Append: Fenced",
        "Append: InvalidInput",
        "Append: Io(Other)",
        "Bulk: Vacuumed",
        "Read: Vacuumed",
        "a compaction",
    ];
    let missed: Vec<_> = rare.iter().filter(|event| !events.contains(**event)).collect();
    assert!(seeds().count() < 100 || missed.is_empty(), "it never came to {missed:?}");
}

#[test]
fn a_crash_at_any_one_call_loses_nothing() {
    let calls = Simulation::run(seeds().start, 200, None).calls;
    assert!(calls > 100);
    (0..calls).for_each(|call| _ = Simulation::run(seeds().start, 200, Some(call)));
}

#[test]
fn a_seed_always_takes_the_same_steps() {
    let [first, second] = [(); 2].map(|()| Simulation::run(seeds().start, STEPS, None));
    println!("{}", first.trace.join("\n"));
    assert!(first.trace == second.trace);
}
