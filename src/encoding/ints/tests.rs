use std::collections::BTreeSet;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::layout::*;
use super::plan::Plan;
use super::sliceable::Nesting;
use super::{IntOptions, IntWriter, Ints, Word};
use crate::kernel::on_each_path;
use crate::wire::Input;

/// A value from its place and a random number.
type Shape = fn(u64, u64) -> u64;

fn geometric(any: u64) -> u64 {
    any.trailing_zeros().into()
}

const SHAPES: [Shape; 17] = [
    |_, _| 5,
    |_, any| any % 8,
    |_, any| any,
    |_, any| geometric(any),
    |_, any| geometric(any).pow(5),
    |_, any| u64::MAX - geometric(any),
    |_, any| any >> (any % 64),
    |_, any| (any % 3) * 0x7FFF_FFFF + (any >> 61),
    |_, any| if any % 20 == 0 { any >> 40 } else { 1000 },
    |at, any| if at % 4000 < 50 { any >> 50 } else { 0 },
    |_, any| if any % 3 == 0 { u64::MAX } else { any >> 40 },
    |at, _| (at / 4).wrapping_mul(0x9E37_79B9) % 1000,
    |at, _| (at / 300).pow(2) % 7,
    |at, any| at * 1000 + any % 4,
    |at, any| at * 9000 + geometric(any).pow(3),
    |at, any| (at << 33).wrapping_neg().wrapping_add(geometric(any).pow(3)),
    |at, _| (at % 200).pow(3) % 251,
];

/// Reads many ranges of what each path writes, and returns its first byte.
fn check<W: Word>(values: &[W], write: impl Fn(&mut Vec<u8>), context: &str) -> u8 {
    let len = values.len();
    let mut written = Vec::new();
    on_each_path(|| {
        let mut bytes = Vec::new();
        write(&mut bytes);
        let mut input = Input(&bytes);
        let ints = Ints::read(&mut input, len).unwrap();
        assert!(input.0.is_empty(), "{context}");
        let rng = &mut StdRng::seed_from_u64(1);
        let mut ranges = vec![0..len, 0..1, len - 1..len];
        for longest in [1, 1, 1, 2, 9, 70, 600, len] {
            let start = rng.random_range(0..len);
            ranges.push(start..len.min(start + rng.random_range(1..=longest)));
        }
        for range in ranges {
            let mut got = Vec::new();
            ints.decode(range.clone(), &mut got, std::convert::identity).unwrap();
            let expected = values[range.clone()].iter().map(|&value| value.into());
            assert!(got.into_iter().eq::<Vec<u64>>(expected.collect()), "{context}, {range:?}");
        }
        written.push(bytes);
    });
    assert!(written.iter().all(|bytes| *bytes == written[0]), "{context}");
    written[0][0]
}

#[test]
fn skewed_shapes_come_back_from_every_layout_on_each_path() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut layouts = BTreeSet::new();
    let all_options = [
        IntOptions::default(),
        IntOptions { step_bits: Some(0.0), ..IntOptions::default() },
        IntOptions { step_bits: Some(0.25), repeats: Some(1), pco: false },
    ];
    for (number, shape) in SHAPES.iter().enumerate() {
        for len in [1, 64, 257, 1003, 9000] {
            let wide = Vec::from_iter((0..len).map(|at| shape(at, rng.random())));
            let narrow = Vec::from_iter(wide.iter().map(|&value| value as u32));
            let context = &format!("shape {number}, {len} values");
            for options in all_options {
                let writer = || IntWriter::new(options);
                layouts.insert(check(&wide, |out| writer().write(&wide, out), context));
                layouts.insert(check(&narrow, |out| writer().write(&narrow, out), context));
            }
            let unordered =
                |out: &mut _| IntWriter::new(all_options[1]).write_unordered(&narrow, out);
            layouts.insert(check(&narrow, unordered, context));
        }
    }
    let narrow = [CONSTANT, BLOCKS, DELTA, RUNS, FLAT, SPLIT, MASKED_RUNS, NESTED_DELTA, REPEATS];
    let wide = [CONSTANT, BLOCKS, DELTA, RUNS, SPLIT, NESTED_DELTA].map(|layout| layout | WIDE);
    assert_eq!(layouts, narrow.into_iter().chain(wide).collect());
}

#[test]
fn a_plan_that_was_made_for_one_shape_writes_any_other() {
    let rng = &mut StdRng::seed_from_u64(0);
    let mut values_of =
        |shape: Shape, len| Vec::from_iter((0..len).map(|at| shape(at, rng.random())));
    let narrowed = |wide: &[u64]| Vec::from_iter(wide.iter().map(|&value| value as u32));
    let first = Nesting { origin: 0, depth: 0, step_bits: Some(0.0) };
    for (number, &shape) in SHAPES.iter().enumerate() {
        let mut plan = Plan::Undecided;
        first.write(&narrowed(&values_of(shape, 2000)), &mut plan, &mut Vec::new());
        for (&other, origin) in
            SHAPES.iter().zip([0, -3, 7, i64::MIN, i64::MAX].into_iter().cycle())
        {
            let wide = values_of(other, 700);
            let mut bytes = Vec::new();
            Nesting { origin, ..first }.write(&wide, &mut plan, &mut bytes);
            Nesting { origin, ..first }.write(&narrowed(&wide), &mut plan, &mut bytes);
            let mut input = Input(&bytes);
            for mask in [u64::MAX, u32::MAX.into()] {
                let mut got = Vec::new();
                let ints = Ints::read(&mut input, 700).unwrap();
                ints.decode(0..700, &mut got, std::convert::identity).unwrap();
                assert!(
                    got.into_iter().eq(wide.iter().map(|value| value & mask)),
                    "shape {number}"
                );
            }
        }
    }
}
