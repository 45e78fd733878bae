//! What the adapters for DuckDB and Spark need and pyarrow lacks.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, RecordBatchReader};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef, Fields, Schema};
use pyo3::prelude::*;

use crate::errors::invalid;
use crate::pyarrow::{self, Exported};

fn plain_field(field: &FieldRef) -> FieldRef {
    Arc::new(field.as_ref().clone().with_data_type(plain_type(field.data_type())))
}

fn plain_type(data_type: &DataType) -> DataType {
    use DataType::*;
    match data_type {
        Utf8View => LargeUtf8,
        BinaryView => LargeBinary,
        RunEndEncoded(_, values) => plain_type(values.data_type()),
        List(item) => List(plain_field(item)),
        LargeList(item) | ListView(item) | LargeListView(item) => LargeList(plain_field(item)),
        FixedSizeList(item, size) => FixedSizeList(plain_field(item), *size),
        Map(entries, is_sorted) => Map(plain_field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(plain_field).collect()),
        Dictionary(keys, values) => Dictionary(keys.clone(), Box::new(plain_type(values))),
        other => other.clone(),
    }
}

/// The rows of a reader as a table without views and runs, which pyarrow can neither filter nor cast.
#[pyfunction]
pub fn plain<'py>(reader: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let py = reader.py();
    let batches = pyarrow::import_stream(reader)?;
    let given = batches.schema();
    let fields: Fields = given.fields().iter().map(plain_field).collect();
    let schema = Arc::new(Schema::new_with_metadata(fields, given.metadata().clone()));
    let convert = |batch: Result<RecordBatch, ArrowError>| {
        let batch = batch?;
        let strict = CastOptions { safe: false, ..CastOptions::default() };
        let columns = batch.columns().iter().zip(schema.fields());
        let columns = columns.map(|(array, to)| cast_with_options(array, to.data_type(), &strict));
        let rows = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
        RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_, _>>()?, &rows)
    };
    let converted: Vec<_> =
        py.detach(|| batches.map(convert).collect::<Result<_, _>>()).map_err(invalid)?;
    let schema = pyarrow::export_schema(py, &schema)?;
    let exported = converted.into_iter().map(|batch| Exported::from(batch).into_batch(&schema));
    pyarrow::table(exported.collect::<PyResult<_>>()?, &schema)
}

/// The metadata of an Arrow IPC file's schema, in order and with the repeated keys that a dict drops.
#[pyfunction]
pub fn ipc_metadata(file: &[u8]) -> Option<Vec<(&str, &str)>> {
    let (rest, trailer) = file.split_last_chunk()?;
    let start = rest.len().checked_sub(arrow_ipc::reader::read_footer_length(*trailer).ok()?)?;
    let pairs = arrow_ipc::root_as_footer(&rest[start..]).ok()?.schema()?.custom_metadata()?;
    pairs.iter().map(|pair| Some((pair.key()?, pair.value()?))).collect()
}
