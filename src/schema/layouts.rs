//! Takes lists, dictionaries and runs apart, and lays their values out anew.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, FixedSizeListArray, GenericListArray, GenericListViewArray, Int64Array,
    ListArray, ListLikeArray, MapArray, OffsetSizeTrait, downcast_run_array, make_array,
    new_null_array,
};
use arrow_buffer::{ArrowNativeType, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use arrow_schema::ArrowError::CastError;
use arrow_schema::{ArrowError, DataType, FieldRef};
use arrow_select::take::{TakeOptions, take};

use super::scalars::cast;

type Result<T> = std::result::Result<T, ArrowError>;

/// The field of the items of a list in any layout. A map is no list here.
pub fn list_item(data_type: &DataType) -> Option<&FieldRef> {
    use DataType::*;
    match data_type {
        List(item)
        | LargeList(item)
        | ListView(item)
        | LargeListView(item)
        | FixedSizeList(item, _) => Some(item),
        _ => None,
    }
}

/// Lists or maps without their layout.
pub struct Lists {
    /// Those of each list that isn't null, end to end.
    pub items: ArrayRef,
    lengths: Vec<usize>,
    nulls: Option<NullBuffer>,
}

impl Lists {
    pub fn of(array: &dyn Array) -> Result<Self> {
        let lists: &dyn ListLikeArray = match array.data_type() {
            DataType::List(_) => array.as_list::<i32>(),
            DataType::LargeList(_) => array.as_list::<i64>(),
            DataType::Map(..) => &ListArray::from(array.as_map().clone()),
            DataType::ListView(_) => array.as_list_view::<i32>(),
            DataType::LargeListView(_) => array.as_list_view::<i64>(),
            DataType::FixedSizeList(..) => array.as_fixed_size_list(),
            other => return Err(CastError(format!("{other} is no list"))),
        };
        let range = |at| if array.is_null(at) { 0..0 } else { lists.element_range(at) };
        let ranges = Vec::from_iter((0..array.len()).map(range));
        let lengths = ranges.iter().map(Range::len).collect();
        Ok(Self { items: gather(lists.values(), ranges)?, lengths, nulls: array.nulls().cloned() })
    }

    /// An array of a type of list or map, whose items are of the type of these.
    pub fn lay_out(self, data_type: &DataType) -> Result<ArrayRef> {
        Ok(match data_type {
            DataType::List(item) => Arc::new(self.with_offsets::<i32>(item)?),
            DataType::LargeList(item) => Arc::new(self.with_offsets::<i64>(item)?),
            DataType::ListView(item) => {
                Arc::new(GenericListViewArray::from(self.with_offsets::<i32>(item)?))
            }
            DataType::LargeListView(item) => {
                Arc::new(GenericListViewArray::from(self.with_offsets::<i64>(item)?))
            }
            DataType::FixedSizeList(item, size) => Arc::new(self.with_size(item, *size)?),
            DataType::Map(entries, is_sorted) => {
                let (entries, offsets, pairs, nulls) = self.with_offsets(entries)?.into_parts();
                let pairs = pairs.as_struct().clone();
                Arc::new(MapArray::try_new(entries, offsets, pairs, nulls, *is_sorted)?)
            }
            other => return Err(CastError(format!("{other} is no list"))),
        })
    }

    fn with_offsets<O: OffsetSizeTrait>(self, item: &FieldRef) -> Result<GenericListArray<O>> {
        let overflow = |_| ArrowError::OffsetOverflowError(self.items.len());
        let offsets = OffsetBuffer::try_from_lengths(self.lengths).map_err(overflow)?;
        GenericListArray::try_new(item.clone(), offsets, self.items, self.nulls)
    }

    fn with_size(self, item: &FieldRef, size: i32) -> Result<FixedSizeListArray> {
        let wanted = size.as_usize();
        let is_null = |at: usize| self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(at));
        // A null list has items too, and any will do.
        let mut ranges = Vec::new();
        let mut start = 0;
        for (at, &length) in self.lengths.iter().enumerate() {
            if !is_null(at) && length != wanted {
                return Err(CastError(format!("a list has {length} items")));
            }
            ranges.push(if is_null(at) { 0..wanted } else { start..start + length });
            start += length;
        }
        let rows = self.lengths.len();
        let items = match self.items.is_empty() {
            true => nulls(item.data_type(), rows * wanted)?,
            false => gather(&self.items, ranges)?,
        };
        FixedSizeListArray::try_new_with_length(item.clone(), size, items, self.nulls, rows)
    }
}

/// Some ranges of values, end to end. They are copied only if they don't lie so already.
fn gather(array: &ArrayRef, ranges: impl IntoIterator<Item = Range<usize>>) -> Result<ArrayRef> {
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in ranges.into_iter().filter(|range| !range.is_empty()) {
        match joined.last_mut() {
            Some(last) if last.end == range.start => last.end = range.end,
            _ => joined.push(range),
        }
    }
    match joined.as_slice() {
        [] => Ok(array.slice(0, 0)),
        [one] => Ok(array.slice(one.start, one.len())),
        many => {
            let data = array.to_data();
            let count = many.iter().map(Range::len).sum();
            let mut all = MutableArrayData::try_new(vec![&data], false, count)?;
            many.iter().try_for_each(|range| all.try_extend(0, range.start, range.end))?;
            Ok(make_array(all.freeze()))
        }
    }
}

/// The entries that the keys of a dictionary stand for.
pub fn look_up(entries: &dyn Array, keys: &dyn Array) -> Result<ArrayRef> {
    take(entries, keys, Some(TakeOptions { check_bounds: true }))
}

/// The value of each row of a run-end encoded array.
pub fn expand_runs(array: &dyn Array) -> Result<ArrayRef> {
    let rows: Vec<u64> = (0..array.len() as u64).collect();
    let runs = downcast_run_array! {
        array => array.get_physical_indices(&rows)?,
        other => return Err(CastError(format!("{other} has no runs")))
    };
    gather(array.as_any_ree().values(), runs.into_iter().map(|run| run..run + 1))
}

/// A run-end encoded array with a run for each value. Equal values are joined when a file is read.
pub fn single_runs(values: ArrayRef, data_type: &DataType, ends: &DataType) -> Result<ArrayRef> {
    let ends = cast(&Int64Array::from_iter_values(1..=values.len() as i64), ends)?;
    let builder = ArrayData::builder(data_type.clone()).len(values.len());
    builder.child_data(vec![ends.to_data(), values.to_data()]).build().map(make_array)
}

pub fn nulls(data_type: &DataType, len: usize) -> Result<ArrayRef> {
    fn can_be_null(data_type: &DataType, len: usize) -> bool {
        use DataType::*;
        match data_type {
            RunEndEncoded(ends, values) => {
                (*ends.data_type() != Int16 || len <= i16::MAX as usize)
                    && can_be_null(values.data_type(), 1)
            }
            FixedSizeList(item, size) => can_be_null(item.data_type(), len * *size as usize),
            Struct(fields) => fields.iter().all(|field| can_be_null(field.data_type(), len)),
            Union(fields, _) => {
                !fields.is_empty()
                    && fields.iter().all(|(_, field)| can_be_null(field.data_type(), len))
            }
            _ => true,
        }
    }
    if !can_be_null(data_type, len) {
        return Err(CastError(format!("{data_type} can't hold {len} nulls")));
    }
    Ok(new_null_array(data_type, len))
}
