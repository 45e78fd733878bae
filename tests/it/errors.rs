//! Bad input gets an error that names the cause, and nothing is lost.

use std::io::ErrorKind::{IsADirectory, NotFound, StorageFull};
use std::io::Write;
use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema};
use bifolio::ErrorKind::*;
use bifolio::*;

use crate::support::*;

fn sample() -> RecordBatch {
    batch([("n", counting(10)), ("text", prose(0, 10, 2))])
}

#[test]
fn a_batch_of_another_schema_is_refused_and_the_writer_goes_on() {
    let mut writer =
        FileWriter::try_new(Vec::new(), sample().schema(), WriterOptions::default()).unwrap();
    assert_fails(
        writer.write(&batch([("n", counting(1))])),
        InvalidInput,
        &["schema", "1 columns, not 2"],
    );
    assert_fails(
        writer.write(&batch([("n", counting(1)), ("text", counting(1))])),
        InvalidInput,
        &["\"text\"", "Int64", "Utf8"],
    );
    assert_fails(
        writer.write(&batch([("m", counting(1)), ("text", prose(0, 1, 1))])),
        InvalidInput,
        &["\"m\"", "\"n\""],
    );
    writer.write(&sample()).unwrap();
    assert_eq!(read(&open(writer.finish().unwrap()), Query::new()), sample());
}

#[test]
fn a_null_in_a_column_that_has_none_is_refused() {
    let schema = Arc::new(Schema::new(vec![Field::new("n", DataType::Int64, false)]));
    let mut writer = FileWriter::try_new(Vec::new(), schema, WriterOptions::default()).unwrap();
    assert_fails(
        writer.write(&batch([("n", array(Int64Array::from(vec![Some(1), None])))])),
        InvalidInput,
        &["\"n\"", "null"],
    );
}

#[test]
fn bad_queries_say_what_is_wrong() {
    let file = stored(&sample(), WriterOptions::default());
    let fails = |query: Query, words: &[&str]| assert_fails(file.scan(query), InvalidInput, words);
    fails(Query::new().columns(["missing"]), &["no column \"missing\""]);
    fails(Query::new().columns(["n.inner"]), &["no field \"inner\" in \"n\""]);
    fails(Query::new().columns([2]), &["no column #2"]);
    fails(Query::new().filter(column("missing").eq(1)), &["no column \"missing\""]);
    fails(Query::new().take([3, 10]), &["row 10", "10 rows"]);
    fails(Query::new().rows(5..11), &["5..11", "10 rows"]);
    fails(Query::new().rows(std::ops::Range { start: 5, end: 4 }), &["backwards"]);
    fails(Query::new().batch_size(0), &["batch size"]);
}

#[test]
fn files_that_are_missing_or_of_another_format_are_named() {
    let folder = tempfile::tempdir().unwrap();
    let opening = |name: &str, content: Option<&[u8]>| {
        content
            .into_iter()
            .for_each(|content| std::fs::write(folder.path().join(name), content).unwrap());
        FileReader::open(folder.path().join(name), ReaderOptions::default().mmap(true))
    };
    assert_fails(opening("gone.bfo", None), Io(NotFound), &["gone.bfo"]);
    assert_fails(opening("", None), Io(IsADirectory), &["not a regular file"]);
    assert_fails(
        opening("a.parquet", Some(b"PAR1 and so on PAR1")),
        Corrupt,
        &["a.parquet", "not a Bifolio", "Parquet"],
    );
    assert_fails(opening("a.csv", Some(b"a,b\n1,2\n")), Corrupt, &["a.csv", "not a Bifolio"]);
    assert_fails(opening("empty", Some(b"")), Corrupt, &["empty"]);

    let mut newer = write(&[sample()], WriterOptions::default());
    let version = newer.len() - 8;
    newer[version] = 9;
    assert_fails(opening("newer.bfo", Some(&newer)), Unsupported, &["newer.bfo", "version 9"]);
}

#[test]
fn a_failed_or_abandoned_write_leaves_what_was_there() {
    let folder = tempfile::tempdir().unwrap();
    let (path, eager) =
        (folder.path().join("kept.bfo"), WriterOptions::default().memory_budget(100_000));
    let schema = Arc::new(Schema::new(vec![Field::new("n", DataType::Int64, false)]));
    let names = || {
        std::fs::read_dir(folder.path())
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect::<Vec<_>>()
    };
    for older in [None, Some(b"the older file".to_vec())] {
        older.iter().for_each(|older| std::fs::write(&path, older).unwrap());
        for fails in [false, true] {
            let mut writer = FileWriter::create(&path, schema.clone(), eager.clone()).unwrap();
            writer.write(&batch([("n", noise(0, 100_000))])).unwrap();
            assert_eq!(std::fs::read(&path).ok(), older);
            if fails {
                assert!(
                    writer.write(&batch([("n", new_null_array(&DataType::Int64, 1))])).is_err()
                );
                assert_fails(writer.finish(), InvalidInput, &["has failed", "null"]);
            } else {
                drop(writer);
            }
            assert_eq!(
                (std::fs::read(&path).ok(), names().len()),
                (older.clone(), usize::from(older.is_some()))
            );
        }
    }
    let creating = FileWriter::create(folder.path().join("no/such/folder.bfo"), schema, eager);
    assert_fails(creating, Io(NotFound), &["folder.bfo"]);
}

/// Fails once, when it has taken that many bytes.
struct FailsOnce(Option<usize>);

impl Write for FailsOnce {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let Some(room) = self.0.take() else { return Ok(bytes.len()) };
        self.0 = room.checked_sub(bytes.len());
        self.0.map(|_| bytes.len()).ok_or(StorageFull.into())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_writer_whose_sink_failed_stays_failed() {
    let source = batch([("n", noise(0, 100_000))]);
    let options = WriterOptions::default().memory_budget(100_000);
    let mut writer =
        FileWriter::try_new(FailsOnce(Some(50_000)), source.schema(), options).unwrap();
    assert_eq!(writer.write(&source).unwrap_err().kind(), Io(StorageFull));
    assert_fails(writer.write(&source.slice(0, 1)), Io(StorageFull), &["has failed"]);
    assert_fails(writer.finish(), Io(StorageFull), &["has failed"]);
}

#[test]
fn limits_are_named_at_once() {
    let nested = |depth: usize| {
        let wrap = |items: ArrayRef, _| {
            let item = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            array(ListArray::new(item, OffsetBuffer::from_lengths([1]), items, None))
        };
        batch([("deep", (1..depth).fold(counting(1), wrap))])
    };
    let starting = |schema| FileWriter::try_new(Vec::new(), schema, WriterOptions::default());
    assert_eq!(read(&stored(&nested(64), WriterOptions::default()), Query::new()), nested(64));
    assert_fails(starting(nested(65).schema()), LimitExceeded, &["deep", "limit of 64"]);

    let thousand = DataType::Struct(vec![Field::new("f", DataType::Null, true); 1024].into());
    let wide = Schema::new(vec![Field::new("c", thousand, true); 1025]);
    assert_fails(starting(wide.into()), LimitExceeded, &["columns", "1048576"]);

    let item = Arc::new(Field::new_list_field(DataType::Null, true));
    let huge = LargeListArray::new(
        item,
        OffsetBuffer::from_lengths([1 << 40]),
        array(NullArray::new(1 << 40)),
        None,
    );
    let huge = batch([("huge", array(huge))]);
    assert_fails(
        starting(huge.schema()).unwrap().write(&huge),
        LimitExceeded,
        &["huge", "2147483647 bytes"],
    );
}

#[test]
fn a_value_past_the_readers_limit_is_refused_until_that_is_raised() {
    let source =
        batch([("text", array(StringArray::from(vec!["small".into(), "x".repeat(5 << 20)])))]);
    let bytes = write(std::slice::from_ref(&source), WriterOptions::default());
    let with_limit = |limit| {
        FileReader::from_bytes(bytes.clone(), ReaderOptions::default().max_value_bytes(limit))
            .unwrap()
    };
    assert_fails(
        with_limit(1 << 20).read(Query::new()),
        LimitExceeded,
        &["max_value_bytes", "1..2"],
    );
    assert_eq!(read(&with_limit(1 << 20), Query::new().rows(0..1)), source.slice(0, 1));
    assert_eq!(read(&with_limit(6 << 20), Query::new()), source);
}

#[test]
fn overrides_that_make_no_sense_are_refused() {
    let with = |name: &str| {
        WriterOptions::default().column(name, ColumnOptions::default().encoding(Encoding::Alp))
    };
    assert_fails(
        FileWriter::try_new(Vec::new(), sample().schema(), with("text")),
        InvalidInput,
        &["alp", "text", "Utf8"],
    );
    assert_fails(
        FileWriter::try_new(Vec::new(), sample().schema(), with("other")),
        InvalidInput,
        &["no column \"other\""],
    );
}

#[test]
fn rows_that_16_bit_run_ends_could_not_hold_when_read_are_refused() {
    let item = |items: &ArrayRef| Arc::new(Field::new("item", items.data_type().clone(), true));
    let views = |sizes: Vec<i32>, items: ArrayRef| {
        let offsets = vec![0; sizes.len()].into();
        array(ListViewArray::new(item(&items), offsets, sizes.into(), items, None))
    };
    let one_row = |items: ArrayRef| views(vec![items.len() as i32], items);
    let runs = || array(RunArray::try_new(&Int16Array::from(vec![20_000]), &counting(1)).unwrap());
    // Each has `16_384 + more` values in all, when what they share is laid end to end.
    let overlapping = |more: i32| views(vec![16_384, more], runs());
    let in_union = |more: i32, is_dense: bool| {
        let fields = [item(&overlapping(more)), item(&counting(2))];
        let fields = arrow_schema::UnionFields::try_new([0, 1], fields).unwrap();
        let (offsets, children) =
            (is_dense.then(|| vec![0, 1].into()), vec![overlapping(more), counting(2)]);
        array(UnionArray::try_new(fields, vec![0, 0].into(), offsets, children).unwrap())
    };
    let cases = |more: i32| {
        let repeated = RunArray::try_new(
            &Int32Array::from(vec![16_384, 16_384 + more]),
            &views(vec![1, 1], runs()),
        );
        let record = StructArray::try_from(vec![("field", runs().slice(0, 1))]).unwrap();
        let nulls = StructArray::new(
            record.fields().clone(),
            vec![runs()],
            Some(vec![false; 20_000].into()),
        );
        let pair = FixedSizeListArray::new(item(&overlapping(more)), 2, overlapping(more), None);
        let coded = DictionaryArray::new(Int8Array::from(vec![0]), overlapping(more));
        [
            ("a row", one_row(overlapping(more))),
            ("a row", array(pair)),
            ("a row", one_row(array(repeated.unwrap()))),
            ("a row", one_row(views(vec![16_384, more], array(nulls)))),
            ("a row", one_row(in_union(more, true))),
            ("a row", one_row(in_union(more, false))),
            ("a dictionary", array(coded)),
        ]
    };
    for fitting in cases(16_383).map(|case| case.1).into_iter().chain([overlapping(20_000)]) {
        let file = stored(&batch([("x", fitting.clone())]), WriterOptions::default());
        let batches = file.read(Query::new()).unwrap();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), fitting.len());
    }
    for (what, values) in cases(16_384) {
        let source = batch([("x", values)]);
        let writer = FileWriter::try_new(Vec::new(), source.schema(), WriterOptions::default());
        assert_fails(writer.unwrap().write(&source), LimitExceeded, &["\"x\"", what, "32767"]);
    }
}
