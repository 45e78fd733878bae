//! Finds the dictionaries of a batch, at any depth.

use arrow_array::{Array, RecordBatch};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};

use super::layouts::list_item;

pub struct Dictionary<'a> {
    pub path: String,
    pub field: &'a Field,
    pub data: ArrayData,
}

pub fn dictionaries_in(batch: &RecordBatch) -> Vec<Dictionary<'_>> {
    let mut found = Vec::new();
    for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let is_encoded =
            matches!(field.data_type(), DataType::Dictionary(..) | DataType::RunEndEncoded(..));
        if is_encoded || field.data_type().is_nested() {
            find(field, &array.to_data(), field.name(), &mut found);
        }
    }
    found
}

fn find<'a>(field: &'a Field, data: &ArrayData, path: &str, out: &mut Vec<Dictionary<'a>>) {
    let children = data.child_data();
    match field.data_type() {
        DataType::Dictionary(..) => {
            out.push(Dictionary { path: path.to_owned(), field, data: data.clone() });
        }
        DataType::Struct(fields) => {
            for (field, child) in fields.iter().zip(children) {
                find(field, child, &format!("{path}.{}", field.name()), out);
            }
        }
        DataType::Map(entries, _) => {
            let DataType::Struct(pair) = entries.data_type() else { return };
            let parts = pair.iter().zip(children[0].child_data());
            for ((field, child), name) in parts.zip(["key", "value"]) {
                find(field, child, &format!("{path}.{name}"), out);
            }
        }
        DataType::RunEndEncoded(_, values) => find(values, &children[1], path, out),
        other if let Some(item) = list_item(other) => find(item, &children[0], path, out),
        _ => {}
    }
}
