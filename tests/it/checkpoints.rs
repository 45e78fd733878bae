//! When the writer makes checkpoints, and what they cost.

use std::slice;

use arrow_array::{RecordBatch, StringArray};
use bifolio::*;
use rand::RngExt;

use crate::determinism::cut;
use crate::recovery::recovered;
use crate::support::*;

const ROWS: usize = 300_000;
const INTERVAL: u64 = 1 << 20;

fn options() -> WriterOptions {
    WriterOptions::default().task_bytes(200_000).checkpoint_bytes(INTERVAL)
}

fn incompressible() -> RecordBatch {
    batch([("a", noise(0, ROWS)), ("b", noise(1, ROWS))])
}

#[test]
fn one_follows_each_interval_of_input_and_the_last_row() {
    let source = incompressible();
    let bytes = write(slice::from_ref(&source), options());
    let ends = checkpoint_ends(&bytes);
    assert_eq!(ends.len(), 5);
    let mut rows = 0;
    for end in ends {
        let (recovery, batches) = recovered(&bytes[..end], None).unwrap();
        let now = recovery.missing_from().unwrap() as usize;
        let input = 16 * (now - rows) as u64;
        assert!(now == ROWS || (INTERVAL..INTERVAL * 11 / 10).contains(&input), "{rows}..{now}");
        assert!(joined(&batches) == source.slice(0, now));
        rows = now;
    }
    assert_eq!(rows, ROWS);
}

fn joined(batches: &[RecordBatch]) -> RecordBatch {
    arrow_select::concat::concat_batches(&batches[0].schema(), batches).unwrap()
}

#[test]
fn automatic_ones_keep_the_same_bytes_for_any_batches_and_threads() {
    let source =
        batch([("noise", noise(0, ROWS)), ("more", noise(1, ROWS)), ("text", prose(0, ROWS, 1))]);
    let expected = write(slice::from_ref(&source), options().threads(1));
    assert!(checkpoint_ends(&expected).len() > 2);
    let mut rng = rng(0);
    for longest in [30, 5000, 100_000] {
        assert!(write(&cut(&source, || rng.random_range(0..longest)), options()) == expected);
    }
}

#[test]
fn automatic_ones_add_at_most_half_a_percent() {
    let mut rng = rng(0);
    // The dictionary keeps growing, so each checkpoint would store it once more.
    let names =
        (1..=ROWS).map(|row| format!("name {}", rng.random_range(0..row.div_ceil(50)).pow(3)));
    let names = array(StringArray::from_iter_values(names));
    let wide = (0..200).map(|at| (format!("c{at}"), noise(at, 3000)));
    let sources = [
        incompressible(),
        batch([("counting", counting(ROWS))]),
        batch([("name", names), ("noise", noise(0, ROWS))]),
        RecordBatch::try_from_iter(wide).unwrap(),
    ];
    for source in sources {
        // So short an interval that the cost decides.
        let with = write(slice::from_ref(&source), options().checkpoint_bytes(100_000)).len();
        let without = write(&[source], options().checkpoint_bytes(u64::MAX)).len();
        assert!(with * 1000 <= without * 1005, "{with} bytes, and {without} without");
    }
}

#[test]
fn each_has_the_part_of_a_pandas_range_index_that_is_for_its_rows() {
    let index = |stop| {
        format!(
            r#"{{"index_columns":[{{"kind":"range","name":null,"start":7,"step":1,"stop":{stop}}}]}}"#
        )
    };
    let stop_of = |batch: &RecordBatch| {
        let frame: serde_json::Value =
            serde_json::from_str(&batch.schema_ref().metadata()["pandas"]).unwrap();
        frame["index_columns"][0]["stop"].as_u64()
    };
    let mut source = incompressible();
    source.schema_metadata_mut().insert("pandas", index(7 + ROWS));
    let bytes = write(slice::from_ref(&source), options());
    assert!(write(&cut(&source, || 1000), options()) == bytes);
    let (recovery, batches) = recovered(&bytes[..bytes.len() / 2], None).unwrap();
    assert_eq!(stop_of(&batches[0]), recovery.missing_from().map(|rows| 7 + rows));
}

#[test]
fn one_without_new_rows_writes_nothing() {
    let rows = batch([("x", counting(10))]);
    let none = rows.slice(0, 0);
    let batches = [none.clone(), rows.clone(), none];
    let options = WriterOptions::default();
    assert_eq!(
        write_with_checkpoints(&batches, options.clone()),
        write_with_checkpoints(&[rows], options)
    );
}

#[test]
fn the_async_writer_makes_the_same_ones() {
    let batches = [batch([("x", counting(10))]), batch([("x", noise(0, 10))])];
    let written = block_on(async {
        let mut writer =
            AsyncFileWriter::try_new(Vec::new(), batches[0].schema(), WriterOptions::default())?;
        for batch in &batches {
            writer.write(batch).await?;
            writer.checkpoint().await?;
        }
        writer.finish().await
    });
    assert_eq!(written.unwrap(), write_with_checkpoints(&batches, WriterOptions::default()));
}

#[test]
fn damage_to_one_is_found_and_costs_no_rows_even_in_a_joined_file() {
    let batches = [batch([("x", counting(10))]), batch([("x", noise(0, 10))])];
    let one = bytes::Bytes::from(write_with_checkpoints(&batches, WriterOptions::default()));
    let sound = concat_files(&[one.clone(), one]).unwrap().unwrap().concat();
    assert!(open(sound.clone()).verify().unwrap().is_empty());
    assert_eq!(checkpoint_ends(&sound).len(), 4);
    for end in checkpoint_ends(&sound) {
        let mut bytes = sound.clone();
        bytes[end - 50] ^= 1;
        let file = open(bytes);
        let [damage] = &file.verify().unwrap()[..] else { panic!("not one damage") };
        assert!(damage.rows.is_empty() && damage.to_string().contains("checkpoint"), "{damage}");
        assert_eq!(read(&file, Query::new()).num_rows(), 40);
    }
}
