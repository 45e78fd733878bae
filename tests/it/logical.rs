//! What arrays mean, whatever their layout: floats are bits, and nothing lies under a null.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bytes(Vec<u8>),
    Many(Vec<Value>),
    Variant(i8, Box<Value>),
}

pub fn rows(batches: &[RecordBatch]) -> Vec<Vec<Value>> {
    let of_batch = |batch: &RecordBatch| {
        let mut columns: Vec<_> =
            batch.columns().iter().map(|column| values(column).into_iter()).collect();
        (0..batch.num_rows())
            .map(|_| columns.iter_mut().flat_map(Iterator::next).collect())
            .collect::<Vec<_>>()
    };
    batches.iter().flat_map(of_batch).collect()
}

pub fn values(array: &dyn Array) -> Vec<Value> {
    use DataType::*;
    let each = |value: &dyn Fn(usize) -> Value| {
        (0..array.len()).map(|at| if array.is_null(at) { Value::Null } else { value(at) }).collect()
    };
    let bytes = |bytes: &[u8]| Value::Bytes(bytes.to_vec());
    let many = |items: &dyn Array| Value::Many(values(items));
    match array.data_type() {
        Null => vec![Value::Null; array.len()],
        Boolean => each(&|at| bytes(&[array.as_boolean().value(at).into()])),
        Utf8 => each(&|at| bytes(array.as_string::<i32>().value(at).as_bytes())),
        LargeUtf8 => each(&|at| bytes(array.as_string::<i64>().value(at).as_bytes())),
        Utf8View => each(&|at| bytes(array.as_string_view().value(at).as_bytes())),
        Binary => each(&|at| bytes(array.as_binary::<i32>().value(at))),
        LargeBinary => each(&|at| bytes(array.as_binary::<i64>().value(at))),
        BinaryView => each(&|at| bytes(array.as_binary_view().value(at))),
        FixedSizeBinary(_) => each(&|at| bytes(array.as_fixed_size_binary().value(at))),
        List(_) => each(&|at| many(&array.as_list::<i32>().value(at))),
        LargeList(_) => each(&|at| many(&array.as_list::<i64>().value(at))),
        ListView(_) => each(&|at| many(&array.as_list_view::<i32>().value(at))),
        LargeListView(_) => each(&|at| many(&array.as_list_view::<i64>().value(at))),
        FixedSizeList(..) => each(&|at| many(&array.as_fixed_size_list().value(at))),
        Map(..) => each(&|at| many(&array.as_map().value(at))),
        Struct(_) => {
            let fields: Vec<_> =
                array.as_struct().columns().iter().map(|field| values(field)).collect();
            each(&|at| Value::Many(fields.iter().map(|field| field[at].clone()).collect()))
        }
        Union(..) => {
            let union = array.as_union();
            each(&|at| Value::Variant(union.type_id(at), values(&union.value(at)).remove(0).into()))
        }
        Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let entries = values(dictionary.values());
            let keys = if entries.is_empty() { Vec::new() } else { dictionary.normalized_keys() };
            each(&|at| entries[keys[at]].clone())
        }
        RunEndEncoded(ends, _) => {
            macro_rules! expand {
                ($ends:ty) => {{
                    let runs = array.as_run::<$ends>();
                    let entries = values(runs.values());
                    each(&|at| entries[runs.get_physical_index(at)].clone())
                }};
            }
            match ends.data_type() {
                Int16 => expand!(Int16Type),
                Int32 => expand!(Int32Type),
                _ => expand!(Int64Type),
            }
        }
        fixed => {
            let (data, width) = (array.to_data(), fixed.primitive_width().unwrap());
            each(&|at| bytes(&data.buffers()[0][(data.offset() + at) * width..][..width]))
        }
    }
}
