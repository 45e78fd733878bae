//! The fuzz targets as ordinary tests: on what they once found, and on their seeds.

use std::path::Path;

use rand::RngExt;

use crate::fuzzing::TARGETS;
use crate::support::{rng, seeds};

#[test]
fn past_findings_stay_fixed() {
    let (findings, mut count) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/findings"), 0);
    for target in TARGETS {
        for entry in findings.join(target.name).read_dir().into_iter().flatten() {
            let path = entry.unwrap().path();
            println!("{}", path.display());
            (target.check)(&std::fs::read(path).unwrap());
            count += 1;
        }
    }
    assert!(count > 0);
}

#[test]
fn the_seeds_pass_as_they_are_and_with_a_byte_changed() {
    for target in TARGETS {
        let inputs = (target.seeds)();
        for seed in seeds(60) {
            println!("{}, seed {seed}", target.name);
            let rng = &mut rng(seed);
            let mut input = inputs[rng.random_range(0..inputs.len())].clone();
            (target.check)(&input);
            let at = rng.random_range(0..input.len());
            input[at] = rng.random();
            (target.check)(&input);
        }
    }
}
