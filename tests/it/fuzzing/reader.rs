//! Any bytes, with checksums that pass, give an error or rows on which all ways of reading agree.

use std::sync::Arc;

use arrow_array::{Array, RecordBatch, UInt32Array};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Schema};
use bifolio::*;
use rand::RngExt;

use super::relations;
use crate::logical::rows;
use crate::support::{array, batch, open, prose, rng, write};
use crate::{forge, generate};

/// A tiny file can hold gigabytes. These keep such a one from passing for a hang.
pub const MOST_ROWS: u64 = 4000;
const MOST_VALUE_BYTES: usize = 256 << 10;
const MOST_COST: usize = 300_000;

pub fn options() -> ReaderOptions {
    ReaderOptions::default().threads(1).memory_budget(1 << 20).max_value_bytes(MOST_VALUE_BYTES)
}

pub fn check(input: &[u8]) {
    let mut bytes = input.to_vec();
    forge::seal(&mut bytes);
    if input.len().is_multiple_of(16) {
        _ = concat_files(&vec![bytes.clone().into(); 2]);
    }
    let Ok(file) = FileReader::from_bytes(bytes, options()) else {
        return;
    };
    let (count, _) = (file.num_rows(), file.layout());
    let damage = (count <= MOST_ROWS).then(|| file.verify().ok()).flatten();
    let whole = read(&file, Query::new());
    match (&damage, &whole) {
        (Some(damage), Err(Some(error))) if damage.is_empty() => panic!("verify missed: {error}"),
        _ => {}
    }
    // One other way to read for each input, by something that most mutations leave alone.
    let (whole, way) = (whole.ok(), input.len());
    if way % 3 == 0 {
        // Statistics can lie, and only `verify` can tell.
        let is_sound = damage.is_some_and(|damage| damage.is_empty());
        let twin = whole.filter(|whole| is_sound && !whole.is_empty());
        let twin = twin.map(|whole| open(write(&whole, WriterOptions::default().threads(1))));
        check_filter(&file, twin, way / 3);
    } else {
        check_part(&file, whole, way / 3);
    }
}

fn check_part(file: &FileReader, whole: Option<Vec<RecordBatch>>, way: usize) {
    let count = file.num_rows();
    let picks = [count / 2, 0, count.saturating_sub(1), count / 2, count / 3];
    let picks = if count == 0 { &[][..] } else { &picks };
    let middle = count / 3..count - count / 4;
    let (query, wanted) = match way % 5 {
        0 => (Query::new().take(picks.to_vec()), picks.to_vec()),
        1 => (Query::new().rows(middle.clone()), middle.take(MOST_COST).collect()),
        2 => (Query::new().strings(StringLayout::Dictionary).take(picks.to_vec()), picks.to_vec()),
        3 => (Query::new().strings(StringLayout::View), (0..count).take(MOST_COST).collect()),
        _ => return drop(read(file, Query::new().columns([ColumnPath::new([0, 1])]))),
    };
    match (read(file, query.clone()), whole) {
        (Ok(got), Some(whole)) => {
            let all = rows(&whole);
            let wanted = wanted.iter().map(|&row| &all[row as usize]);
            assert!(rows(&got).iter().eq(wanted), "{query:?} differs from a scan");
        }
        (Err(Some(error)), Some(_)) => panic!("{query:?} fails, unlike a scan: {error}"),
        _ => {}
    }
}

/// `twin` has the same rows, from an honest writer.
fn check_filter(file: &FileReader, twin: Option<FileReader>, way: usize) {
    let Some(schema) = file.schema().ok().filter(|_| file.num_rows() <= 1 << 17) else { return };
    let at = way / 3 % schema.fields().len().max(1);
    let is_string = schema.fields().get(at).is_some_and(|field| !field.data_type().is_numeric());
    let filter = match (way % 3, is_string) {
        (0, _) => column(at).is_null(),
        (1, true) => column(at).starts_with("ka"),
        (1, false) => column(at).gt(0),
        (_, true) => column(at).lt("m"),
        (_, false) => column(at).ne(1),
    };
    let pruner = Pruner::new(&filter, &schema);
    let may_match = pruner.and_then(|pruner| Ok(pruner.may_match(&file.statistics()?)));
    let query = Query::new().columns([at]).filter(filter);
    match (read(file, query.clone()), twin.map(|twin| read(&twin, query.clone()))) {
        (Ok(got), Some(Ok(wanted))) => {
            assert!(rows(&got) == rows(&wanted), "{query:?}");
            assert!(may_match.unwrap() || wanted.is_empty(), "{query:?} is ruled out");
        }
        (Err(Some(error)), Some(Ok(_))) => panic!("{query:?} fails: {error}"),
        _ => {}
    }
}

fn read(file: &FileReader, query: Query) -> Result<Vec<RecordBatch>, Option<Error>> {
    collect(file.scan(query))
}

/// Valid arrays, or an error, or `Err(None)` if they are too large to go on with.
pub fn collect(scan: Result<Batches>) -> Result<Vec<RecordBatch>, Option<Error>> {
    let unless_limit = |error: Error| (error.kind() != ErrorKind::LimitExceeded).then_some(error);
    let (mut batches, mut spent) = (Vec::new(), 0usize);
    for batch in scan.map_err(unless_limit)? {
        let batch = batch.map_err(unless_limit)?;
        for data in batch.columns().iter().map(|column| column.to_data()) {
            data.validate_full().unwrap();
            spent = spent.saturating_add(cost(&data, 1));
        }
        spent = spent.saturating_add(batch.num_rows());
        if spent > MOST_COST {
            return Err(None);
        }
        batches.push(batch);
    }
    Ok(batches)
}

/// A bound on the work of [`rows`], which goes through shared entries again for each slot above.
fn cost(data: &ArrayData, above: usize) -> usize {
    let slots = above.max(data.len());
    let repeats = match data.data_type() {
        DataType::Dictionary(..) | DataType::RunEndEncoded(..) => slots / 4 + 1,
        _ => 1,
    };
    let bytes: usize = data.buffers().iter().map(|buffer| buffer.len()).sum();
    let below = data.child_data().iter().map(|child| cost(child, slots).saturating_mul(repeats));
    below.fold(data.len() + bytes / 64, usize::saturating_add)
}

/// Small files of every kind of type, of each encoding, and of related columns.
pub fn seeds() -> Vec<Vec<u8>> {
    let file = |seed: u64| {
        let rng = &mut rng(seed);
        let depth = seed as usize % 3;
        let fields = (0..=seed % 2).map(|at| generate::field(rng, &format!("c{at}"), depth));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let batches = [20, 3].map(|rows| generate::batch(rng, &schema, rows));
        let options = WriterOptions::default().chunk_bytes(64).page_bytes(300);
        let encodings = generate::forcible_encodings();
        let encoding = encodings[seed as usize % encodings.len()];
        write(&batches, generate::forcing(options, &schema, encoding))
    };
    let related = |seed: u64| {
        let source = relations::table(&mut rng(seed), 512).project(&[0, 1, 2]).unwrap();
        write(&[source], WriterOptions::default().chunk_bytes(400))
    };
    // Some encodings pay only for more rows than those have.
    let longer = generate::forcible_encodings().into_iter().map(|encoding| {
        let skewed = rng(0).random_iter().take(700).map(|any: u64| any.trailing_zeros().pow(4));
        let skewed = array(UInt32Array::from_iter_values(skewed));
        let source = batch([("skewed", skewed), ("text", prose(0, 700, 1))]);
        let options = generate::forcing(WriterOptions::default(), &source.schema(), encoding);
        write(&[source], options)
    });
    let frozen: [&[u8]; 3] = [
        include_bytes!("../../golden/large-dictionary.bfo"),
        include_bytes!("../../golden/long-chunks.bfo"),
        include_bytes!("../../golden/shared-entries.bfo"),
    ];
    let indexed = |seed: u64| {
        let source = batch([(
            "key",
            array(arrow_array::Int8Array::from_iter(
                rng(seed).random_iter().take(60).map(|any: i8| (any > -99).then_some(any)),
            )),
        )]);
        write(&[source], WriterOptions::default().index(["key"]).chunk_bytes(20))
    };
    let files =
        (0..400).map(file).chain((0..20).map(indexed)).chain((0..60).map(related)).chain(longer);
    files.chain(frozen.map(Vec::from)).filter(|file| file.len() <= 4096).collect()
}
