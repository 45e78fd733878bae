//! A damaged file gives back each row that is sound, and no other.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{BinaryArray, DictionaryArray, Int8Array, RecordBatch, StructArray};
use arrow_schema::Schema;
use bifolio::*;
use rand::RngExt;

use crate::damage::small_files;
use crate::forge::Map;
use crate::generate;
use crate::golden::related;
use crate::logical::rows;
use crate::support::*;

pub fn recovered(bytes: &[u8], columns: Option<&[&str]>) -> Result<(Recovery, Vec<RecordBatch>)> {
    let location = Location::from_bytes("damaged", bytes.to_vec());
    let options = ReaderOptions::default().threads(1);
    let recovery = match columns {
        Some(names) => Recovery::open_columns(location, names.iter().copied(), options)?,
        None => Recovery::open(location, options)?,
    };
    let batches = recovery.scan()?.collect::<Result<_>>()?;
    Ok((recovery, batches))
}

/// Asserts that the rows which come back are those of `source` but for the ones that are said to be missing.
#[track_caller]
fn recovery_of(bytes: &[u8], source: &[RecordBatch]) -> Recovery {
    let (recovery, batches) = recovered(bytes, None).unwrap();
    let end = recovery.missing_from().unwrap_or(u64::MAX);
    let is_kept =
        |row| row < end && !recovery.missing_rows().iter().any(|rows| rows.contains(&row));
    let kept = (0..).zip(rows(source)).filter(|(row, _)| is_kept(*row)).map(|(_, values)| values);
    assert!(rows(&batches) == Vec::from_iter(kept));
    recovery
}

/// Three batches of a random schema, each with dictionaries of its own, and their file.
fn random_file(seed: u64) -> (Vec<RecordBatch>, Vec<u8>) {
    let rng = &mut rng(seed);
    let fields = ["a", "b", "c"].map(|name| generate::field(rng, name, 2));
    let schema = Arc::new(Schema::new(fields.to_vec()));
    let batches = Vec::from_iter((0..3).map(|_| generate::batch(rng, &schema, 50)));
    let bytes = write_with_checkpoints(&batches, generate::writer_options(rng));
    (batches, bytes)
}

#[test]
fn a_file_of_any_schema_that_is_cut_anywhere_gives_all_rows_up_to_its_last_checkpoint() {
    for seed in seeds(60) {
        let (source, bytes) = random_file(seed);
        assert!(open(bytes.clone()).verify().unwrap().is_empty());
        let ends = checkpoint_ends(&bytes);
        let at_ends = ends.iter().flat_map(|&end| [end - 1, end]);
        for len in at_ends.chain([rng(seed).random_range(0..bytes.len()), bytes.len() - 1]) {
            let cut = &bytes[..len];
            assert!(FileReader::from_bytes(cut.to_vec(), ReaderOptions::default()).is_err());
            let whole = ends.iter().filter(|&&end| end <= len).count() as u64;
            if whole == 0 {
                assert_fails(
                    recovered(cut, None),
                    ErrorKind::Corrupt,
                    &["damaged", "no checkpoint"],
                );
                continue;
            }
            let recovery = recovery_of(cut, &source);
            assert_eq!(recovery.missing_from(), Some(50 * whole), "seed {seed}");
            assert_eq!(recovery.missing_rows(), [], "seed {seed}");
        }
    }
}

#[test]
fn a_lost_checkpoint_of_a_file_without_its_end_costs_the_rows_that_need_it() {
    let mut outlived = 0;
    for seed in seeds(60) {
        let (source, sound) = random_file(seed);
        let ends = checkpoint_ends(&sound);
        for lost in [0, 1] {
            let mut bytes = sound[..ends[2]].to_vec();
            bytes[ends[lost] - 40] ^= 1;
            let recovery = recovery_of(&bytes, &source);
            assert_eq!(recovery.missing_from(), Some(150), "seed {seed}");
            let own = 50 * lost as u64..50 * (lost as u64 + 1);
            // Later rows may share the entries of a dictionary with those.
            let missing = &recovery.missing_rows()[0];
            assert!(missing.start == own.start && missing.end >= own.end, "seed {seed}");
            let cause = recovery.damage()[1].to_string();
            assert!(cause.contains("the checkpoint that says where"), "{cause}");
            outlived += usize::from(recovery.missing_rows() == [own]);
        }
    }
    assert!(outlived > 100, "{outlived}");
}

#[test]
fn a_damaged_chunk_costs_exactly_its_rows_even_if_a_column_leans_on_it() {
    for (source, sound) in small_files() {
        let layout = open(sound.clone()).layout().unwrap();
        let mut chunks = Map::of(&sound).chunks.into_iter();
        for leaf in &layout {
            let mut held = 0..0;
            for chunk in chunks.by_ref().take(leaf.chunks) {
                held = held.end..held.end + chunk.rows as u64;
                let mut bytes = sound.clone();
                bytes[chunk.bytes.start] ^= 1;
                let recovery = recovery_of(&bytes, std::slice::from_ref(&source));
                let is_entries = leaf.path.contains("[dictionary]");
                let expected = if is_entries { 0..source.num_rows() as u64 } else { held.clone() };
                assert_eq!(recovery.missing_rows(), [expected], "{leaf:?}");
                assert_eq!(recovery.missing_from(), None);
            }
        }
    }
}

#[test]
fn a_flipped_bit_anywhere_never_gives_a_wrong_row() {
    let source = [related(0..600), related(600..1200)];
    let sound = write_with_checkpoints(&source, WriterOptions::default().chunk_bytes(200));
    assert!(open(sound.clone()).layout().unwrap().iter().any(|leaf| !leaf.leans_on.is_empty()));
    let last_page_end = Map::of(&sound).pages.iter().map(|page| page.end).max().unwrap();
    for at in (0..sound.len()).step_by(sound.len() / 150).chain(sound.len() - 36..sound.len()) {
        let mut bytes = sound.clone();
        bytes[at] ^= 1 << (at % 8);
        let recovery = recovery_of(&bytes, &source);
        if at >= last_page_end {
            assert_eq!(recovery.missing_rows(), [], "byte {at}");
            assert!(matches!(recovery.missing_from(), None | Some(1200)), "byte {at}");
        }
    }
}

#[test]
fn a_damaged_dictionary_that_comes_back_costs_no_rows_in_between() {
    let with = |seed| {
        batch([("d", array(DictionaryArray::new(Int8Array::from(vec![0; 10]), noise(seed, 100))))])
    };
    let source = [with(0), with(1), with(0)];
    let mut bytes = write(&source, WriterOptions::default().chunk_bytes(100));
    let entry = noise(0, 100).to_data().buffers()[0][8 * 50..][..8].to_vec();
    let at = bytes.windows(8).rposition(|window| window == entry).unwrap();
    bytes[at] ^= 1;
    assert_eq!(recovery_of(&bytes, &source).missing_rows(), [0..10, 20..30]);
}

#[test]
fn damaged_statistics_cost_no_rows() {
    let source = [batch([("x", noise(0, 5000))])];
    let mut bytes = write(&source, WriterOptions::default());
    let statistics = Map::of(&bytes).statistics.remove(0);
    bytes[statistics.start] ^= 1;
    assert!(!open(bytes.clone()).verify().unwrap().is_empty());
    assert_eq!(recovery_of(&bytes, &source).missing_rows(), []);
}

#[test]
fn damage_to_other_columns_and_fields_costs_no_rows() {
    let pair = StructArray::from(batch([("a", noise(0, 100)), ("b", noise(1, 100))]));
    let source = batch([("pair", array(pair)), ("c", noise(2, 100))]);
    let mut bytes = write(std::slice::from_ref(&source), WriterOptions::default());
    let Map { chunks, columns, .. } = Map::of(&bytes);
    bytes[chunks[0].bytes.start] ^= 1;
    bytes[columns[1].start] ^= 1;

    let missing = |name| recovered(&bytes, Some(&[name])).map(|(it, _)| it.missing_rows().to_vec());
    assert_eq!(missing("pair.b").unwrap(), []);
    assert_eq!(missing("pair").unwrap(), [Range { start: 0, end: 100 }]);
    assert_fails(missing("c"), ErrorKind::Corrupt, &["column #1", "no checkpoint", "[\"pair\"]"]);
    assert_fails(missing("d"), ErrorKind::InvalidInput, &["d"]);
}

#[test]
fn the_checkpoints_of_a_file_that_is_stored_as_a_value_are_not_taken_for_ours() {
    let inner = write_with_checkpoints(&[batch([("x", counting(7))])], WriterOptions::default());
    let source = [batch([("file", array(BinaryArray::from_vec(vec![&inner])))])];
    let plain = ColumnOptions::default().encoding(Encoding::Plain);
    let bytes = write_with_checkpoints(&source, WriterOptions::default().column("file", plain));
    let [inner_end, own_end] = checkpoint_ends(&bytes)[..] else { panic!("not two trailers") };
    assert_fails(recovered(&bytes[..inner_end], None), ErrorKind::Corrupt, &["no checkpoint"]);
    assert_eq!(recovery_of(&bytes[..own_end], &source).missing_from(), Some(1));
}
