//! What can be told of rows from their bounds alone.

use arrow_array::*;
use bifolio::*;

use crate::support::*;

#[test]
fn a_files_statistics_give_each_columns_nulls_and_bounds() {
    let integers = || array(Int64Array::from(vec![Some(4), None, Some(-2)]));
    let runs = |values: ArrayRef| {
        array(RunArray::try_new(&Int32Array::from(vec![1, 2, 3]), &values).unwrap())
    };
    let record = StructArray::try_from(vec![("a", integers()), ("b", integers())]).unwrap();
    let (unsigned, floats) =
        (UInt8Array::from(vec![200, 1, 7]), Float32Array::from(vec![2.5, -1.0, 0.0]));
    let cases = [
        (array(record), None, None),
        (array(DictionaryArray::new(Int8Array::from(vec![0, 1, 1]), integers())), None, None),
        (integers(), Some(1), Some(array(Int64Array::from(vec![-2, 4])))),
        (array(unsigned), Some(0), Some(array(UInt8Array::from(vec![1, 200])))),
        (array(floats), Some(0), Some(array(Float32Array::from(vec![-1.0, 2.5])))),
        (array(Float64Array::from(vec![1.0, f64::NAN, 2.0])), Some(0), None),
        (array(Int64Array::new_null(3)), Some(3), None),
        (array(StringArray::from(vec![Some("a"), None, None])), Some(2), None),
        (runs(integers()), Some(1), None),
        (array(NullArray::new(3)), Some(3), None),
        (runs(array(NullArray::new(3))), Some(3), None),
    ];
    let columns = cases.iter().map(|case| case.0.clone()).chain(vec![integers(); 60]);
    let source =
        RecordBatch::try_from_iter_with_nullable(columns.map(|it| ("x", it, true))).unwrap();
    let statistics = stored(&source, WriterOptions::default()).statistics().unwrap();
    let found = statistics.columns(&source.schema()).unwrap();
    for (at, (found, (_, nulls, bounds))) in found.iter().zip(cases).enumerate() {
        assert_eq!((found.nulls, &found.bounds), (nulls, &bounds), "column {at}");
    }
    // Two of the columns have two leaves each, and only 64 leaves are kept.
    assert_eq!((found.len(), found[61].nulls, found[62].nulls), (71, Some(1), None));
}

#[test]
fn a_filter_on_bounds_keeps_the_ranges_that_may_match() {
    let bound =
        |values: [i64; 3]| array(Int64Array::from_iter(values.map(Some).into_iter().chain([None])));
    let ranges =
        batch([("n", counting(4)), ("low", bound([0, 10, 20])), ("high", bound([9, 19, 20]))]);
    let file = stored(&ranges, WriterOptions::default());
    let kept = |filter: Filter| {
        let on_bounds = filter.for_bounds(|path| match path {
            _ if *path == "x".into() => Some(["low".into(), "high".into()]),
            _ if *path == "exact".into() => Some(["low".into(), "low".into()]),
            _ => None,
        })?;
        let rows = read(&file, Query::new().filter(on_bounds));
        Some(cast::as_primitive_array::<types::Int64Type>(rows.column(0)).values().to_vec())
    };
    let (x, other) = (|| column("x"), || column("other").eq(1));
    let cases: [(Filter, Option<&[i64]>); 17] = [
        (x().lt(10), Some(&[0])),
        (x().le(10), Some(&[0, 1])),
        (x().gt(19), Some(&[2])),
        (x().ge(19), Some(&[1, 2])),
        (!x().lt(19), Some(&[1, 2])),
        (!x().gt(10), Some(&[0, 1])),
        (x().is_in([5, 20, 21]), Some(&[0, 2])),
        (x().is_null(), Some(&[3])),
        (x().is_not_null(), Some(&[0, 1, 2])),
        (x().ne(20), None),
        (x().starts_with("1"), None),
        (column("exact").ne(10), Some(&[0, 2])),
        (x().lt(10).or(x().gt(19)), Some(&[0, 2])),
        (x().lt(10).and(other()), Some(&[0])),
        (x().lt(10).or(other()), None),
        (!x().lt(10).and(other()), None),
        (!x().lt(10).or(other()), Some(&[1, 2])),
    ];
    for (filter, expected) in cases {
        assert_eq!(kept(filter.clone()).as_deref(), expected, "{filter:?}");
    }
}
