//! Which partitions count as present, and how fresh they are.

use std::time::{Duration, SystemTime};

use arrow_array::{Int64Array, RecordBatch, StringArray};
use bifolio_store::{
    Availability, PartitionColumn, PartitionKind, Partitions, ReplaceOptions, Store, StoreOptions,
};

use crate::support::*;

/// As `min..max -hole..hole`.
fn sketch(availability: &Availability) -> String {
    let Availability { min: Some(min), max: Some(max), holes, .. } = availability else {
        return "nothing".into();
    };
    let holes = holes.iter().map(|hole| format!(" -{}..{}", hole.first, hole.last));
    format!("{min}..{max}{}", String::from_iter(holes))
}

fn now(store: &Store) -> String {
    sketch(&store.availability("t").unwrap())
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
}

fn in_regions(rows: &[(&str, i64)]) -> RecordBatch {
    batch([
        ("region", array(StringArray::from_iter_values(rows.iter().map(|row| row.0)))),
        ("day", array(Int64Array::from_iter_values(rows.iter().map(|row| row.1)))),
    ])
}

#[test]
fn the_day_after_the_last_of_a_month_is_no_hole() {
    let (folder, store) = partitioned([PartitionColumn::new("day", PartitionKind::Day)]);
    assert_eq!(now(&store), "nothing");
    store.append("t", [days(0, &[20240131, 20240201, 20240228, 20240301])]).unwrap();
    let outsider = Store::open(folder.path(), StoreOptions::default().read_only(true)).unwrap();
    let availability = outsider.availability("t").unwrap();
    assert_eq!(sketch(&availability), "20240131..20240301 -20240202..20240227 -20240229..20240229");
    assert_eq!((availability.span, availability.holes[1].positions.clone()), (31, 29..30));
    assert_eq!(availability.valid_through, None);
}

#[test]
fn a_replace_makes_partitions_present_even_without_rows() {
    let (_folder, store) = partitioned(["day"]);
    let empty = |partitions| {
        store.replace("t", &partitions, reader(days(0, &[])), ReplaceOptions::default()).unwrap()
    };
    store.append("t", [days(0, &[1, 5, 9, 12])]).unwrap();
    empty(Partitions::all().values("day", [2, 3, 5]));
    assert_eq!(now(&store), "1..12 -4..4 -6..8 -10..11");
    empty(Partitions::all().range("day", 8..));
    assert_eq!(now(&store), "1..12 -4..4 -6..7");
    empty(Partitions::all().range("day", -2..=0));
    store.flush().and_then(|()| store.vacuum(Duration::ZERO)).unwrap();
    assert_eq!(now(&store), "-2..12 -4..4 -6..7");
    assert_eq!(store.table("t").unwrap().num_rows(), 1);
    empty(Partitions::all());
    assert_eq!(now(&store), "-2..12");
}

#[test]
fn each_value_of_a_required_column_has_its_own() {
    let (_folder, store) =
        partitioned([PartitionColumn::from("region").required(true), "day".into()]);
    store.append("t", [in_regions(&[("eu", 1), ("eu", 4), ("us", 2)])]).unwrap();
    let of = |region: &str| Partitions::all().value("region", region);
    let declaring = ReplaceOptions::default().valid_through(at(30));
    store.replace("t", &of("jp").value("day", 6), reader(in_regions(&[])), declaring).unwrap();
    store.declare_valid_through("t", &of("eu"), at(20)).unwrap();
    let groups = || {
        let all = store.availability("t").unwrap();
        let each = all
            .groups
            .iter()
            .map(|(values, it)| (format!("{} {}", values["region"], sketch(it)), it.valid_through));
        (each.collect::<Vec<_>>(), all.valid_through)
    };
    assert_eq!(now(&store), "1..6 -3..3 -5..5");
    let expected =
        [("\"eu\" 1..4 -2..3", Some(at(20))), ("\"jp\" 6..6", Some(at(30))), ("\"us\" 2..2", None)];
    assert_eq!(groups(), (expected.map(|(text, time)| (text.into(), time)).into(), None));
    store.declare_valid_through("t", &of("us"), at(25)).unwrap();
    assert_eq!(groups().1, Some(at(20)));
    store.declare_valid_through("t", &Partitions::all(), at(40)).unwrap();
    assert!(groups().0.iter().all(|group| group.1 == Some(at(40))));
}

#[test]
fn categories_have_no_holes() {
    let (_folder, store) = partitioned([PartitionColumn::new("day", PartitionKind::Categorical)]);
    store.append("t", [days(0, &[7, 3])]).unwrap();
    store.replace("t", &Partitions::all(), reader(days(0, &[9, 2])), Default::default()).unwrap();
    assert_eq!(now(&store), "2..9");
}

#[test]
fn a_value_of_a_column_without_a_type_is_refused_and_not_forgotten() {
    let (_folder, store) = partitioned(["region", "day"]);
    let eu = Partitions::all().value("region", "eu");
    let words = ["\"region\"", "no type yet"];
    let declared = store.declare_valid_through("t", &eu, std::time::SystemTime::UNIX_EPOCH);
    assert_fails(declared, bifolio_store::ErrorKind::InvalidInput, &words);
    let replaced = store.replace_staged("t", &eu, &[], Default::default());
    assert_fails(replaced, bifolio_store::ErrorKind::InvalidInput, &words);
}
