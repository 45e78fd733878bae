//! What goes in comes out.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, ListBuilder, StringBuilder, UnionBuilder};
use arrow_array::types::{Int16Type, Int32Type};
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, Schema};
use bifolio::*;
use futures::TryStreamExt;

use crate::fuzzing::round_trip::{assert_reads, write_and_read};
use crate::generate;
use crate::logical::values;
use crate::support::*;

#[test]
fn any_schema_values_cuts_and_sizes() {
    for seed in seeds(300) {
        write_and_read(&mut rng(seed), (400, 3), &format!("seed {seed}"));
    }
}

#[test]
fn every_encoding_holds_every_type_that_it_suits() {
    let rng = &mut rng(1);
    for encoding in generate::forcible_encodings() {
        let mut was_used = false;
        for data_type in generate::flat_types()
            .into_iter()
            .flat_map(|each| vec![each.clone(); if each.is_floating() { 12 } else { 3 }])
        {
            let schema = Arc::new(Schema::new(vec![Field::new("x", data_type, true)]));
            let source = generate::batch(rng, &schema, 1500);
            let options =
                WriterOptions::default().column("x", ColumnOptions::default().encoding(encoding));
            if FileWriter::try_new(Vec::new(), schema.clone(), options.clone()).is_err() {
                continue;
            }
            let (file, context) = (stored(&source, options), format!("{encoding}, {schema}"));
            was_used |= file.layout().unwrap()[0].encodings.contains(&encoding);
            assert_reads(&file, Query::new(), std::slice::from_ref(&source), &context);
            assert_reads(&file, Query::new().rows(50..300), &[source.slice(50, 250)], &context);
            assert_reads(
                &file,
                Query::new().take([3, 1400]),
                &[source.slice(3, 1), source.slice(1400, 1)],
                &context,
            );
        }
        assert!(was_used, "{encoding}");
    }
}

#[test]
fn files_are_joined_as_they_are_unless_they_have_dictionary_types() {
    let mut joined = 0;
    for seed in seeds(60) {
        let rng = &mut rng(seed);
        let schema = Arc::new(Schema::new(vec![generate::field(rng, "x", 2)]));
        let sources = [300, 0, 50].map(|rows| generate::batch(rng, &schema, rows));
        let files =
            sources.clone().map(|source| write(&[source], generate::writer_options(rng)).into());
        let Some(bytes) = concat_files(&files).unwrap() else {
            assert!(schema.to_string().contains("Dictionary"), "seed {seed}");
            continue;
        };
        let file = open(bytes.concat());
        assert_reads(&file, Query::new(), &sources, &format!("seed {seed}"));
        assert!(file.verify().unwrap().is_empty(), "seed {seed}");
        joined += 1;
    }
    assert!(joined > seeds(60).count() / 2);
    let files = ["a", "b"]
        .map(|name| write(&[batch([(name, counting(1))])], WriterOptions::default()).into());
    assert_fails(concat_files(&files), ErrorKind::InvalidInput, &["different schemas"]);
}

#[test]
fn a_row_crosses_chunks_tasks_and_pages() {
    let mut lists = ListBuilder::new(ListBuilder::new(StringBuilder::new()));
    for items in [1, 0, 90_000, 2] {
        for item in 0..items {
            lists
                .values()
                .append_option((item % 7 != 0).then(|| [Some(format!("item {item}")), None]));
        }
        lists.append(true);
    }
    let source = batch([("lists", array(lists.finish())), ("n", counting(4))]);
    let file = stored(&source, WriterOptions::default().task_bytes(1 << 16).page_bytes(1 << 12));
    assert!(file.layout().unwrap()[0].pages > 5);
    assert_eq!(read(&file, Query::new()), source);
    for row in 0..4 {
        assert_eq!(read(&file, Query::new().take([row])), source.slice(row as usize, 1));
    }
    assert_eq!(read(&file, Query::new().filter(column("lists").is_not_null())), source);
}

#[test]
fn batches_end_before_run_ends_would_overflow() {
    let runs =
        RunArray::<Int16Type>::try_new(&vec![30_000].into(), &Int32Array::from(vec![7])).unwrap();
    let item = Arc::new(Field::new_list_field(runs.data_type().clone(), true));
    let listed =
        ListArray::new(item, OffsetBuffer::from_lengths([10_000; 3]), array(runs.clone()), None);
    for source in [batch([("runs", array(runs))]), batch([("listed", array(listed))])] {
        let sources = vec![source; 3];
        let file = open(write(&sources, WriterOptions::default()));
        assert_reads(&file, Query::new(), &sources, "whole");
        assert_reads(&file, Query::new().take([1; 5]), &vec![sources[0].slice(1, 1); 5], "repeats");
    }
}

#[test]
fn batches_are_cut_by_bytes_too() {
    let mut lists = ListBuilder::new(Int32Builder::new());
    (0..600).for_each(|row| lists.append_value((0..if row < 500 { 1 } else { 20_000 }).map(Some)));
    let source = batch([("skewed", array(lists.finish()))]);
    let options = ReaderOptions::default().memory_budget(16 << 20);
    let file = FileReader::from_bytes(
        write(std::slice::from_ref(&source), WriterOptions::default()),
        options,
    )
    .unwrap();
    for query in [Query::new(), Query::new().take([599; 100])] {
        let batches = file.read(query.batch_size(10_000)).unwrap();
        let sizes: Vec<_> = batches.iter().map(RecordBatch::get_array_memory_size).collect();
        assert!(sizes.len() >= 8 && sizes.iter().all(|&size| size < 2 << 20), "{sizes:?}");
    }
}

#[test]
fn a_dictionary_is_stored_once_while_it_is_unchanged_and_a_new_one_starts_a_batch() {
    let with = |entries: ArrayRef| {
        batch([("d", array(DictionaryArray::<Int32Type>::new(vec![2, 0].into(), entries)))])
    };
    let (first, same_again, other) =
        (with(noise(1, 1000)), with(noise(1, 1000)), with(noise(2, 1000)));
    let file = open(write(
        &[first.clone(), same_again, first.clone(), other.clone()],
        WriterOptions::default(),
    ));
    assert!((16_000..17_000).contains(&file.size()), "{}", file.size());
    let batches = file.read(Query::new()).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).collect::<Vec<_>>(), [6, 2]);
    let entries =
        |batch: &RecordBatch| values(cast::AsArray::as_any_dictionary(batch.column(0)).values());
    assert_eq!((entries(&batches[0]), entries(&batches[1])), (entries(&first), entries(&other)));
}

#[test]
fn a_union_without_variants_has_a_type_but_no_values() {
    let union =
        DataType::Union(arrow_schema::UnionFields::empty(), arrow_schema::UnionMode::Sparse);
    let item = Arc::new(Field::new_list_field(union.clone(), true));
    let empty = make_array(
        arrow_data::ArrayData::builder(union).add_buffer(Vec::<i8>::new().into()).build().unwrap(),
    );
    let source =
        batch([("lists", array(ListArray::new(item, OffsetBuffer::new_zeroed(3), empty, None)))]);
    assert_reads(
        &stored(&source, WriterOptions::default()),
        Query::new(),
        std::slice::from_ref(&source),
        "",
    );
}

#[tokio::test(flavor = "current_thread")]
async fn the_async_api_does_the_same_on_one_thread() {
    let source = batch([("n", noise(0, 50_000)), ("text", prose(0, 50_000, 3))]);
    let (folder, options) =
        (tempfile::tempdir().unwrap(), WriterOptions::default().task_bytes(1 << 15));
    let path = folder.path().join("async.bfo");
    let mut to_file = AsyncFileWriter::create(&path, source.schema(), options.clone()).unwrap();
    let mut to_sink =
        AsyncFileWriter::try_new(Vec::new(), source.schema(), options.clone()).unwrap();
    to_file.write(&source).await.unwrap();
    to_sink.write(&source).await.unwrap();
    // Spawning proves that the futures are `Send`.
    tokio::spawn(to_file.finish()).await.unwrap().unwrap();
    let blocking = write(std::slice::from_ref(&source), options);
    assert!(
        std::fs::read(&path).unwrap() == blocking && to_sink.finish().await.unwrap() == blocking
    );

    for mmap in [false, true] {
        let file = AsyncFileReader::open(&path, ReaderOptions::default().mmap(mmap)).await.unwrap();
        assert_eq!((file.num_rows(), file.schema().await.unwrap()), (50_000, source.schema()));
        let reading = async move {
            file.scan(Query::new().rows(100..40_100).batch_size(1000)).await?.try_collect().await
        };
        let batches: Vec<RecordBatch> = tokio::spawn(reading).await.unwrap().unwrap();
        assert_eq!(
            batches,
            (0..40).map(|at| source.slice(100 + 1000 * at, 1000)).collect::<Vec<_>>()
        );
    }
}

#[test]
fn runs_keep_keys_and_variants_apart_whose_values_are_equal() {
    let keys =
        DictionaryArray::new(Int8Array::from(vec![0, 1]), array(StringArray::from(vec!["a"; 200])));
    let variants = [
        (0, Arc::new(Field::new("a", DataType::Null, true))),
        (1, Arc::new(Field::new("b", DataType::Null, true))),
    ];
    let nulls = UnionArray::try_new(
        variants.into_iter().collect(),
        vec![0, 1].into(),
        None,
        vec![array(NullArray::new(2)); 2],
    );
    for entries in [array(keys), array(nulls.unwrap())] {
        let runs = RunArray::<Int32Type>::try_new(&vec![1, 2].into(), &entries).unwrap();
        let got = stored(&batch([("runs", array(runs))]), WriterOptions::default())
            .read(Query::new())
            .unwrap();
        assert_eq!(
            got[0].column(0).to_data().child_data()[1].buffers(),
            entries.to_data().buffers()
        );
    }
}

#[test]
fn an_empty_dictionary_that_is_not_nullable_lies_under_nulls() {
    let keys =
        DictionaryArray::new(Int8Array::new_null(3), array(StringArray::from(Vec::<&str>::new())));
    let wrap = |inner: ArrayRef| {
        let field = Field::new("inner", inner.data_type().clone(), false);
        array(StructArray::new(
            vec![field].into(),
            vec![inner],
            Some(arrow_buffer::NullBuffer::new_null(3)),
        ))
    };
    let source = batch([("outer", wrap(wrap(array(keys))))]);
    assert_reads(
        &stored(&source, WriterOptions::default()),
        Query::new(),
        std::slice::from_ref(&source),
        "",
    );
}

#[test]
fn a_variant_holds_nulls_whatever_it_declares() {
    for mut union in [UnionBuilder::new_dense(), UnionBuilder::new_sparse()] {
        union.append::<Int16Type>("a", 1).unwrap();
        union.append_null::<Int32Type>("b").unwrap();
        union.append::<Int32Type>("b", 2).unwrap();
        let source = batch([("x", array(union.build().unwrap()))]);
        assert_reads(&stored(&source, WriterOptions::default()), Query::new(), &[source], "");
    }
}

#[test]
fn a_dense_unions_unused_variant_takes_no_room() {
    const ITEMS: usize = 70_000;
    let wide = new_empty_array(&DataType::new_fixed_size_list(DataType::Float64, 4096, true));
    let children = vec![array(Int8Array::from(vec![1; ITEMS])), wide];
    let variants = (0..)
        .zip(&children)
        .map(|(id, child)| (id, Arc::new(Field::new("v", child.data_type().clone(), true))));
    let offsets = (0..ITEMS as i32).collect();
    let union =
        UnionArray::try_new(variants.collect(), vec![0; ITEMS].into(), Some(offsets), children)
            .unwrap();
    let item = Arc::new(Field::new_list_field(union.data_type().clone(), true));
    let source = batch([(
        "x",
        array(ListArray::new(item, OffsetBuffer::from_lengths([ITEMS]), array(union), None)),
    )]);
    assert_reads(
        &stored(&source, WriterOptions::default()),
        Query::new(),
        std::slice::from_ref(&source),
        "",
    );
}
