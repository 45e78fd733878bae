//! Copies rows out of the buffers that they are a slice of, so as not to keep those alive.
//!
//! Whether a batch is a slice can't be told: one from another language shows only its own bytes.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, BinaryViewArray, RecordBatch, RecordBatchOptions, StringViewArray, UInt64Array,
    make_array,
};
use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use arrow_schema::{DataType, Schema, SchemaRef};
use arrow_select::dictionary::garbage_collect_any_dictionary;
use arrow_select::take::take;

use crate::Result;

/// A dictionary with more entries than this, and than twice its keys, keeps only those in use.
const WHOLE_DICTIONARY: usize = 1 << 12;

#[derive(Clone, Copy, PartialEq)]
pub enum Dictionaries {
    Shared,
    Copied,
}

/// The rows in buffers of their own.
pub fn detach(batch: &RecordBatch, dictionaries: Dictionaries) -> Result<RecordBatch> {
    rebuilt(batch, batch.num_rows(), |at| copy(&batch.column(at).to_data(), dictionaries))
}

/// The rows of batches that have one schema, and [`with_dictionaries_of`] the first.
pub fn concat(batches: &[RecordBatch]) -> Result<RecordBatch> {
    rebuilt(&batches[0], batches.iter().map(RecordBatch::num_rows).sum(), |at| {
        joined(&Vec::from_iter(batches.iter().map(|batch| batch.column(at).to_data())))
    })
}

/// So many rows with nothing but nulls.
pub fn nulls(schema: &SchemaRef, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    let nothing = RecordBatch::try_new_with_options(Schema::empty().into(), Vec::new(), &options)?;
    Ok(bifolio::schema::widen(&nothing, schema)?)
}

/// Some runs of rows. One alone is a slice, and views and dictionaries are shared.
pub fn gather(batch: &RecordBatch, runs: &[Range<usize>]) -> Result<RecordBatch> {
    if let [run] = runs {
        return Ok(batch.slice(run.start, run.len()));
    }
    let rows = UInt64Array::from_iter_values(runs.iter().cloned().flatten().map(|row| row as u64));
    rebuilt(batch, rows.len(), |at| {
        let data = batch.column(at).to_data();
        match MutableArrayData::try_new(vec![&data], false, rows.len()) {
            // `take` is much quicker for short runs, but doesn't keep every nested type as it is.
            Ok(mut all) if data.data_type().is_nested() || !data.child_data().is_empty() => {
                runs.iter().try_for_each(|run| all.try_extend(0, run.start, run.end))?;
                Ok(all.freeze())
            }
            _ => Ok(take(batch.column(at), &rows, None)?.to_data()),
        }
    })
}

/// The same rows with the very dictionaries of `model`, if its own are equal to those.
pub fn with_dictionaries_of(model: &RecordBatch, batch: &RecordBatch) -> Option<RecordBatch> {
    fn align(model: &ArrayData, data: ArrayData) -> Option<ArrayData> {
        let children = model.child_data().iter().zip(data.child_data());
        let children = match data.data_type() {
            _ if data.child_data().is_empty() => return Some(data),
            // Arrow can't compare every nested type.
            DataType::Dictionary(_, entries) => children
                .map(|(a, b)| (a.ptr_eq(b) || (!entries.is_nested() && a == b)).then(|| a.clone()))
                .collect::<Option<_>>()?,
            _ => {
                children.map(|(model, child)| align(model, child.clone())).collect::<Option<_>>()?
            }
        };
        with_children(data, children).ok()
    }
    let align = |at: usize| align(&model.column(at).to_data(), batch.column(at).to_data());
    let columns = (0..batch.num_columns()).map(align).collect::<Option<Vec<_>>>()?;
    rebuilt(batch, batch.num_rows(), |at| Ok(columns[at].clone())).ok()
}

fn rebuilt(
    like: &RecordBatch,
    rows: usize,
    column: impl Fn(usize) -> Result<ArrayData>,
) -> Result<RecordBatch> {
    let columns = (0..like.num_columns()).map(|at| {
        let mut array = make_array(column(at)?);
        array.shrink_to_fit();
        Ok(array)
    });
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(like.schema(), columns.collect::<Result<_>>()?, &options)?)
}

fn with_children(data: ArrayData, children: Vec<ArrayData>) -> Result<ArrayData> {
    let is_same = data.child_data().iter().zip(&children).all(|(old, new)| old.ptr_eq(new));
    Ok(if is_same { data } else { data.into_builder().child_data(children).build()? })
}

fn joined(parts: &[ArrayData]) -> Result<ArrayData> {
    let len = parts.iter().map(ArrayData::len).sum();
    let mut all = MutableArrayData::try_new(parts.iter().collect(), false, len)?;
    parts.iter().enumerate().try_for_each(|(at, part)| all.try_extend(at, 0, part.len()))?;
    Ok(all.freeze())
}

fn copy(data: &ArrayData, dictionaries: Dictionaries) -> Result<ArrayData> {
    // Arrow refuses a dictionary with more entries than its keys can reach, which is valid all the same.
    unshare(joined(std::slice::from_ref(data)).unwrap_or_else(|_| data.clone()), dictionaries)
}

/// Copies what Arrow's own copy still shares: the bytes of views, and dictionaries.
fn unshare(data: ArrayData, dictionaries: Dictionaries) -> Result<ArrayData> {
    match data.data_type() {
        // A view under a null may point anywhere, and `gc` would follow it.
        DataType::Utf8View if data.null_count() > 0 => {
            Ok(StringViewArray::from_iter(StringViewArray::from(data).iter()).into())
        }
        DataType::BinaryView if data.null_count() > 0 => {
            Ok(BinaryViewArray::from_iter(BinaryViewArray::from(data).iter()).into())
        }
        DataType::Utf8View => Ok(make_array(data).as_string_view().gc().into()),
        DataType::BinaryView => Ok(make_array(data).as_binary_view().gc().into()),
        DataType::Dictionary(..) if dictionaries == Dictionaries::Shared => Ok(data),
        DataType::Dictionary(..) => {
            let data = match data.child_data()[0].len() > WHOLE_DICTIONARY.max(2 * data.len()) {
                true => {
                    garbage_collect_any_dictionary(make_array(data).as_any_dictionary())?.to_data()
                }
                false => data,
            };
            let entries = copy(&data.child_data()[0], dictionaries)?;
            with_children(data, vec![entries])
        }
        _ => {
            let children =
                data.child_data().iter().map(|child| unshare(child.clone(), dictionaries));
            let children = children.collect::<Result<_>>()?;
            with_children(data, children)
        }
    }
}
