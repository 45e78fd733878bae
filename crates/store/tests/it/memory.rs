//! The budget, sealing, and storage that fails.

use std::fs;
use std::io::ErrorKind::TimedOut;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{Array, DictionaryArray, Int32Array, ListArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use bifolio_store::*;

use crate::support::*;

const BUDGET: usize = 1 << 20;

fn tight() -> StoreOptions {
    StoreOptions::default().memory_budget(BUDGET).flush_after(Duration::MAX)
}

fn held(store: &Store) -> usize {
    let Stats { queued, active, pending, .. } = store.stats();
    (queued.bytes + active.bytes + pending.bytes) as usize
}

#[test]
fn many_schemas_share_one_budget_and_never_wait_for_their_age() {
    let (_folder, store) = in_folder(tight());
    for turn in 0..300 {
        store.submit("t", [batch([(&format!("c{}", turn % 100), noise(turn, 1000))])]).unwrap();
        assert!(held(&store) <= BUDGET);
    }
    store.close().unwrap();
    assert_eq!((held(&store), store.table("t").unwrap().num_rows()), (0, 300_000));
}

#[test]
fn while_uploads_fail_appends_wait_and_then_fail_and_nothing_is_lost() {
    let (folder, store) = in_folder(tight().timeout(Duration::from_secs(2)));
    let data = folder.path().join("data");
    fs::remove_dir(&data).and_then(|()| fs::write(&data, "in the way")).unwrap();
    let append = |turn: i64| {
        let id = ids(5000 * turn..5000 * (turn + 1)).column(0).clone();
        store.append("t", [batch([("id", id), ("noise", noise(turn as u64, 5000))])])
    };
    let (turns, refusal) = (0..).find_map(|turn| Some((turn, append(turn).err()?))).unwrap();
    assert_fails(
        Err::<(), _>(refusal),
        ErrorKind::Io(TimedOut),
        &["nothing was appended", "data/"],
    );
    let stats = store.stats();
    assert!(held(&store) <= BUDGET && stats.pending.rows > 0 && stats.flush_error.is_some());
    assert!(store.flush().unwrap_err().to_string().contains("safe in the log"));
    assert_has(&store, "t", 0..5000 * turns);

    fs::remove_file(&data).and_then(|()| fs::create_dir(&data)).unwrap();
    eventually(|| store.stats().pending.rows == 0);
    append(turns).and_then(|()| store.close()).unwrap();
    assert_has(&store, "t", 0..5000 * (turns + 1));
    // Only the writer's fence is left.
    assert_eq!(fs::read_dir(folder.path().join("log")).unwrap().count(), 1);
}

#[test]
fn an_append_too_large_for_the_log_keeps_its_place_and_is_whole_or_absent() {
    let (_folder, store) = in_folder(tight());
    let large = || (0..50).map(|part| ids(10 + 10_000 * part..10_010 + 10_000 * part));
    store.submit("t", [ids(0..10)]).unwrap();
    let failure = arrow_schema::ArrowError::ComputeError("it broke".into());
    let failing = arrow_array::RecordBatchIterator::new(
        large().map(Ok).chain([Err(failure)]),
        ids(0..0).schema(),
    );
    assert_fails(store.submit_reader("t", failing), ErrorKind::InvalidInput, &["it broke"]);
    store.append("t", large()).and_then(|()| store.append("t", [ids(500_010..500_011)])).unwrap();
    assert_has(&store, "t", 0..500_011);
    assert_eq!(store.stats().active.rows, 1);
}

#[test]
fn large_fragments_are_joined_and_small_ones_encoded_again() {
    for (rows, is_joined) in [(70_000, true), (500, false)] {
        let (folder, store) = in_folder(StoreOptions::default());
        let sources = [0, 1, 2].map(|seed| batch([("n", noise(seed, rows))]));
        sources.iter().for_each(|source| store.append("t", [source.clone()]).unwrap());
        store.close().unwrap();
        let path =
            fs::read_dir(folder.path().join("data")).unwrap().next().unwrap().unwrap().path();
        let pages =
            bifolio::FileReader::open(path, Default::default()).unwrap().layout().unwrap()[0].pages;
        assert_eq!(pages, if is_joined { 3 } else { 1 });
        let expected =
            arrow_select::concat::concat_batches(&sources[0].schema(), &sources).unwrap();
        assert_eq!(read(&store.table("t").unwrap(), TableQuery::new()), expected);
    }
}

#[test]
fn a_small_slice_does_not_keep_its_parent_alive() {
    let text = prose(0, 10_000, 8);
    let views = arrow_cast::cast(&text, &DataType::Utf8View).unwrap();
    let keys = DictionaryArray::new(Int32Array::from_iter_values(0..10_000), views.clone());
    let item = Arc::new(Field::new_list_field(keys.data_type().clone(), true));
    let lists = ListArray::new(item, OffsetBuffer::from_lengths([1; 10_000]), array(keys), None);
    let parent = batch([("text", text.clone()), ("views", views), ("lists", array(lists))]);
    let bytes = text.to_data().buffers()[1].clone();

    let mut coalescer = Coalescer::new(CoalesceOptions::default());
    coalescer.push(parent.project(&[0, 1]).unwrap().slice(5, 2));
    assert!(coalescer.pop().unwrap().is_none());
    let (_folder, store) = in_folder(StoreOptions::default());
    let receipt = store.submit("t", [parent.slice(5, 2)]).unwrap();
    let expected = crate::logical::rows(&[parent.slice(5, 2)]);
    drop((parent, text));
    assert!(bytes.strong_count() == 1 && held(&store) < 10_000, "{:?}", store.stats());
    receipt.wait().unwrap();
    assert!(
        crate::logical::rows(&store.table("t").unwrap().read(TableQuery::new()).unwrap())
            == expected
    );
}
