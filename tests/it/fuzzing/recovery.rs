//! Any bytes, with checkpoints whose checksums pass, give an error or all the rows that aren't said to be missing.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use bifolio::{Location, Recovery, WriterOptions};

use super::reader::{MOST_ROWS, collect, options};
use crate::support::{checkpoint_ends, rng, write_with_checkpoints};
use crate::{forge, generate};

pub fn check(input: &[u8]) {
    let mut bytes = input.to_vec();
    let ends = checkpoint_ends(&bytes);
    // Some inputs lose their first checkpoint.
    let skipped = usize::from(input.len().is_multiple_of(4));
    let claimed_rows =
        ends.into_iter().skip(skipped).map(|end| forge::seal_checkpoint(&mut bytes[..end]));
    if claimed_rows.fold(0, u64::max) > MOST_ROWS {
        return;
    }
    let Ok(recovery) = Recovery::open(Location::from_bytes("input", bytes), options()) else {
        return;
    };
    let batches = match collect(recovery.scan()) {
        Ok(batches) => batches,
        Err(Some(error)) => panic!("rows that were taken for sound fail: {error}"),
        Err(None) => return,
    };
    let recovered: usize = batches.iter().map(RecordBatch::num_rows).sum();
    let missing: u64 = recovery.missing_rows().iter().map(|rows| rows.end - rows.start).sum();
    assert!(recovery.missing_from().is_none_or(|rows| rows == recovered as u64 + missing));
}

/// Small files of every kind of type, cut off after their third checkpoint.
pub fn seeds() -> Vec<Vec<u8>> {
    let file = |seed: u64| {
        let rng = &mut rng(seed);
        let schema = Arc::new(Schema::new([generate::field(rng, "c", seed as usize % 3)]));
        let batches = [8, 3, 5].map(|rows| generate::batch(rng, &schema, rows));
        let mut file = write_with_checkpoints(&batches, WriterOptions::default().chunk_bytes(64));
        file.truncate(checkpoint_ends(&file)[2]);
        file
    };
    (0..300).map(file).filter(|file| file.len() <= 4096).collect()
}
