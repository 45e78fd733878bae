//! Vacuums on a disk that is full, and by a clock that is wrong.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator};

use super::world::World;
use super::{model, open};
use crate::{StagedFiles, Store, lock};

const HOUR: Duration = Duration::from_secs(3600);

fn stage(store: &Store, id: i64) -> StagedFiles {
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![id]));
    let rows = RecordBatch::try_from_iter([("id", ids)]).unwrap();
    store.stage("t", RecordBatchIterator::new([Ok(rows.clone())], rows.schema())).unwrap()
}

fn count_files(world: &Mutex<World>) -> usize {
    lock(world).objects.keys().filter(|key| key.starts_with("data/")).count()
}

/// A store with five files that a compaction has merged, and one that is only staged.
fn with_garbage() -> (Arc<Mutex<World>>, Store, StagedFiles) {
    let world = Arc::default();
    let (_, store) = open(&world, Duration::ZERO, false);
    for id in 0..5 {
        store.commit(&[stage(&store, id)], None).unwrap();
    }
    let staged = stage(&store, 5);
    store.compact("t").unwrap();
    lock(&world).time += 2 * HOUR;
    (world, store, staged)
}

#[test]
fn a_vacuum_makes_the_space_for_its_own_commit() {
    for retain in [Duration::ZERO, HOUR] {
        let (world, store, _) = with_garbage();
        let size = lock(&world).size();
        lock(&world).capacity = Some(size);
        let done = store.vacuum(retain).unwrap();
        assert_eq!(count_files(&world), 1);
        assert!(done.objects > 10 && done.bytes > 0, "{done:?}");
        store.commit(&[stage(&store, 5)], None).unwrap();
        assert_eq!(model::read(&store.table("t").unwrap()).unwrap(), [0, 1, 2, 3, 4, 5]);
    }
}

#[test]
fn a_vacuum_that_can_never_commit_keeps_what_a_commit_would_take() {
    let (world, store, staged) = with_garbage();
    lock(&world).capacity = Some(0);
    let done = store.vacuum(Duration::ZERO).unwrap();
    assert_eq!(count_files(&world), 2);
    assert_eq!(store.history().unwrap()[0].version, done.oldest_version);
    assert!(store.verify().unwrap().is_empty());

    lock(&world).capacity = None;
    store.commit(&[staged], None).unwrap();
    store.vacuum(HOUR).unwrap();
    assert_eq!(model::read(&store.table("t").unwrap()).unwrap(), [0, 1, 2, 3, 4, 5]);
}

#[test]
fn only_times_that_can_be_true_expire_a_version() {
    // The hours at which versions 1 and on are made, that of a vacuum that retains 10, and the oldest left.
    let cases: [(&[u32], u32, u64); 7] = [
        (&[100, 101, 102, 120], 120, 3),
        (&[100, 120, 1, 2, 3, 121], 122, 1),
        (&[100, 101, 1, 2], 120, 2),
        (&[100, 101, 1, 2, 103, 119], 120, 5),
        (&[100, 101, 102], 50, 1),
        (&[100, 101, 20, 21, 45], 50, 4),
        (&[100, 9000, 101, 119], 120, 3),
    ];
    for (hours, now, oldest) in cases {
        let world = Arc::<Mutex<World>>::default();
        lock(&world).time = hours[0] * HOUR;
        let (_, store) = open(&world, Duration::ZERO, false);
        for (id, hour) in (0..).zip(&hours[1..]) {
            lock(&world).time = *hour * HOUR;
            store.commit(&[stage(&store, id)], None).unwrap();
        }
        lock(&world).time = now * HOUR;
        assert_eq!(store.vacuum(10 * HOUR).unwrap().oldest_version, oldest, "{hours:?} at {now}");
    }
}
