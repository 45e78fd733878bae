//! The fuzz targets as ordinary tests: on what they once found, and on their seeds.

use std::path::Path;

use bifolio::Encoding;
use rand::RngExt;

use crate::fuzzing::{TARGETS, reader, relations};
use crate::support::{open, rng, seeds, write};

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

#[test]
fn the_readers_seeds_use_every_encoding() {
    let leaves = reader::seeds().into_iter().flat_map(|file| open(file).layout().unwrap());
    let used = Vec::from_iter(leaves.flat_map(|leaf| leaf.encodings));
    for encoding in Encoding::ALL {
        assert!(used.contains(encoding), "{encoding}");
    }
}

#[test]
fn files_of_related_columns_pass_with_a_byte_changed() {
    for seed in seeds(15) {
        println!("seed {seed}");
        let rng = &mut rng(seed);
        let source = relations::table(rng, 512).project(&[0, 1, 2]).unwrap();
        let file = write(&[source], bifolio::WriterOptions::default().chunk_bytes(200));
        for _ in 0..20 {
            let mut changed = file.clone();
            changed[rng.random_range(0..file.len())] ^= 1 << rng.random_range(0..8);
            reader::check(&changed);
        }
    }
}
