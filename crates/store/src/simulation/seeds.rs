//! Runs each scenario over many seeds.

use std::collections::BTreeSet;

use super::{Scenario, Simulation};

const STEPS: usize = 1100;

fn seed_count() -> u64 {
    std::env::var("BIFOLIO_SIMULATIONS").map_or(100, |count| count.parse().unwrap())
}

fn seeds(scenario: Scenario) -> std::ops::Range<u64> {
    let count = if scenario == Scenario::Edits { seed_count() / 5 } else { seed_count() };
    let Ok(range) = std::env::var("BIFOLIO_SEEDS") else { return 0..count };
    let (start, end) = range.split_once("..").unwrap();
    start.parse().unwrap()..end.parse().unwrap()
}

/// Runs all the seeds on two threads, and checks that they came to some rare events.
fn simulate(scenario: Scenario, steps: usize, rare: &[&str]) {
    let half = |parity| {
        let seeds = seeds(scenario).filter(move |seed| seed % 2 == parity);
        let events = move |seed| Simulation::run(scenario, seed, steps, None).events.clone();
        std::thread::spawn(move || Vec::from_iter(seeds.flat_map(events)))
    };
    let events =
        BTreeSet::from_iter([half(0), half(1)].into_iter().flat_map(|half| half.join().unwrap()));
    let missed: Vec<_> = rare.iter().filter(|event| !events.contains(**event)).collect();
    let enough = if scenario == Scenario::Edits { 60 } else { 100 };
    assert!(seeds(scenario).count() < enough || missed.is_empty(), "it never came to {missed:?}");
}

#[test]
fn no_mix_of_processes_and_failures_loses_or_doubles_a_row() {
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
    simulate(Scenario::Appends, STEPS, &rare);
}

#[test]
fn a_replace_takes_effect_once_and_tears_no_append() {
    let rare =
        ["a replace of appended rows", "Replace: Vacuumed", "Replace: Io(Other)", "a compaction"];
    simulate(Scenario::Replaces, STEPS / 2, &rare);
}

#[test]
fn runs_that_race_each_other_and_flips_leave_no_mix_and_no_hole() {
    simulate(Scenario::Runs, STEPS / 2, &["a flip", "Flip: InvalidInput", "Run: Superseded"]);
}

#[test]
fn edits_that_race_and_crash_take_effect_once_or_not_at_all() {
    let rare = [
        "delete",
        "update",
        "upsert",
        "add columns",
        "rename",
        "drop columns",
        "drop table",
        "replace",
        "tag",
        "drop the tag",
        "restore",
        "index",
        "upgrade",
        "an exact version",
        "a compaction",
        "Edit: Conflict",
        "Edit: Io(Other)",
    ];
    simulate(Scenario::Edits, STEPS * 2, &rare);
}

#[test]
fn a_crash_at_any_one_call_loses_nothing() {
    for (scenario, steps) in [
        (Scenario::Appends, 200),
        (Scenario::Replaces, 80),
        (Scenario::Runs, 60),
        (Scenario::Edits, 100),
    ] {
        let calls = Simulation::run(scenario, seeds(scenario).start, steps, None).calls;
        assert!(calls > steps / 2);
        (0..calls).for_each(|call| {
            _ = Simulation::run(scenario, seeds(scenario).start, steps, Some(call))
        });
    }
}

#[test]
fn a_seed_always_takes_the_same_steps() {
    for scenario in [Scenario::Appends, Scenario::Replaces, Scenario::Runs, Scenario::Edits] {
        let [first, second] =
            [(); 2].map(|()| Simulation::run(scenario, seeds(scenario).start, STEPS, None));
        println!("{}", first.trace.join("\n"));
        assert!(first.trace == second.trace);
    }
}
