//! Copies rows out of the buffers that they are a slice of, so as not to keep those alive.
//!
//! Whether a batch is a slice can't be told: one from another language shows only its own bytes.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch, RecordBatchOptions, make_array};
use arrow_data::ArrayData;
use arrow_data::transform::MutableArrayData;
use arrow_schema::DataType;
use arrow_select::dictionary::garbage_collect_any_dictionary;

use crate::Result;

/// A dictionary with more entries than this, and than twice its keys, keeps only those in use.
const WHOLE_DICTIONARY: usize = 1 << 12;

pub fn detach(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|array| {
        let mut array = make_array(copy(&array.to_data())?);
        array.shrink_to_fit();
        Ok(array)
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(
        batch.schema(),
        columns.collect::<Result<_>>()?,
        &options,
    )?)
}

fn copy(data: &ArrayData) -> Result<ArrayData> {
    let mut copy = MutableArrayData::new(vec![data], false, data.len());
    copy.try_extend(0, 0, data.len())?;
    let copy = copy.freeze();
    Ok(unshare(&copy)?.unwrap_or(copy))
}

/// Copies what Arrow's own copy still shares, if there is any: the bytes of views, and dictionaries.
fn unshare(data: &ArrayData) -> Result<Option<ArrayData>> {
    let array = || make_array(data.clone());
    let with_children =
        |data: &ArrayData, children| data.clone().into_builder().child_data(children).build();
    Ok(Some(match data.data_type() {
        DataType::Utf8View => array().as_string_view().gc().into(),
        DataType::BinaryView => array().as_binary_view().gc().into(),
        DataType::Dictionary(..) => {
            let data = match data.child_data()[0].len() > WHOLE_DICTIONARY.max(2 * data.len()) {
                true => garbage_collect_any_dictionary(array().as_any_dictionary())?.to_data(),
                false => data.clone(),
            };
            with_children(&data, vec![copy(&data.child_data()[0])?])?
        }
        _ => {
            let copies = data.child_data().iter().map(unshare).collect::<Result<Vec<_>>>()?;
            if copies.iter().all(Option::is_none) {
                return Ok(None);
            }
            let children = copies.into_iter().zip(data.child_data());
            with_children(data, children.map(|(copy, old)| copy.unwrap_or(old.clone())).collect())?
        }
    }))
}
