//! The bytes that today's writer makes of fixed rows change only on purpose.

use arrow_array::{Float64Array, StringArray};
use bifolio::{Profile, WriterOptions};

use super::tables::{Table, integers, mix, numbered, words};
use super::{all_tables, folder, line, related};
use crate::support::array;

/// Large enough for the chooser to train and to hand on its models, and for a budget to cut in.
fn unforced() -> [Table; 5] {
    const ROWS: std::ops::Range<u64> = 0..20_000;
    let text = |value: fn(u64) -> String| array(StringArray::from_iter_values(ROWS.map(value)));
    let floats = |value: fn(u64) -> f64| array(Float64Array::from_iter_values(ROWS.map(value)));
    let mixed = numbered(
        ROWS,
        [
            ("clock", integers(ROWS, |at, any| (1 << 60) + at * 1000 + any % 16)),
            ("price", floats(|at| (mix(at) % 100_000) as f64 / 100.0)),
            ("weight", floats(|at| mix(at) as f64 / 3e18 - 1.0)),
            ("city", text(|at| words(mix(at) % 300, 3))),
            ("prose", text(|at| words(at, 8))),
        ],
    );
    let names = Vec::from_iter((0..200).map(|at| format!("c{at}")));
    let column = |bits: usize| integers(0..1500, move |_, any| any >> (bits % 63));
    let wide = numbered(0..1500, names.iter().enumerate().map(|(at, name)| (&**name, column(at))));
    let options = || WriterOptions::default().task_bytes(400_000);
    [
        ("chosen-balanced", mixed.clone(), options()),
        ("chosen-compact", mixed, options().profile(Profile::Compact)),
        ("related-balanced", related(ROWS), options().task_bytes(50_000)),
        ("related-compact", related(ROWS), options().task_bytes(50_000).profile(Profile::Compact)),
        ("wide-in-a-small-budget", wide, options().memory_budget(2 << 20)),
    ]
    .map(|(name, batch, options)| Table { name, batches: vec![batch], options })
}

#[test]
fn the_bytes_written_are_the_announced_ones() {
    let tables = all_tables().into_iter().chain(unforced());
    let now: String = tables.map(|it| line(it.name, &it.written())).collect();
    let path = folder().join("written.txt");
    if std::env::var_os("BIFOLIO_ANNOUNCE").is_some() {
        std::fs::write(&path, &now).unwrap();
    }
    let announced = std::fs::read_to_string(&path).unwrap();
    assert!(
        now == announced,
        "The writer's bytes have changed from\n{announced}to\n{now}\
         If that is meant, and docs/format.md still holds, announce it: run\n\
         BIFOLIO_ANNOUNCE=1 cargo test -p bifolio --test it golden::written\n\
         and commit tests/golden/written.txt with the reason. See docs/compatibility.md."
    );
}
