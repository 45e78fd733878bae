"""Whatever holds rows, as a stream for the native code."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from bifolio._native import File, Table
from bifolio._range_index import with_index_column
from bifolio.errors import Error, InvalidInputError, InvalidTypeError

# Naming the classes that `as_arrow` takes would take importing every library that has one.
Rows: TypeAlias = Any


class Stream(NamedTuple):
    """A declared schema, and batches that each have their own. A list of them is in memory."""

    schema: pa.Schema
    batches: list[pa.RecordBatch] | Iterator[pa.RecordBatch]


@contextmanager
def converting(what: str) -> Iterator[None]:
    """Make pyarrow's refusal to convert something one of our errors."""
    try:
        yield
    except Error:
        raise
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        ours = InvalidTypeError if isinstance(error, TypeError) else InvalidInputError
        raise ours(f"{what}: {'; '.join(map(str, error.args))}") from error


def _is_a(data: Rows, module: str, name: str) -> bool:
    """`isinstance` without the import: if nobody has made it, `data` is not from there."""
    return isinstance(data, getattr(sys.modules.get(module), name, ()))


def is_pandas_frame(data: Rows) -> bool:
    return _is_a(data, "pandas", "DataFrame")


def as_arrow(data: Rows) -> pa.Table | pa.RecordBatchReader:
    if isinstance(data, pa.Table | pa.RecordBatchReader):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    if isinstance(data, File | Table):
        return data.scan()
    if _is_a(data, "polars", "DataFrame") or _is_a(data, "polars", "LazyFrame"):
        _refuse_objects(data)
    if _is_a(data, "polars", "LazyFrame"):
        data = data.collect_batches()
    if _is_a(data, "duckdb", "DuckDBPyConnection"):
        return data.to_arrow_reader()
    if _is_a(data, "pyarrow.dataset", "Dataset"):
        return data.scanner().to_reader()
    with converting(f"can't write this {type(data).__name__}"):
        if hasattr(data, "__arrow_c_stream__"):
            reader = pa.RecordBatchReader.from_stream(data)
            return reader.read_all() if is_pandas_frame(data) else reader
        if hasattr(data, "__arrow_c_array__"):
            return as_arrow(pa.record_batch(data))
    raise InvalidTypeError(
        f"can't write a {type(data).__name__}: it has no __arrow_c_stream__; "
        "pyarrow.table() or pyarrow.RecordBatchReader.from_batches() may take it"
    )


def _refuse_objects(frame: Any) -> None:
    """Polars exports an object as its address, and calls that binary data."""
    for name, dtype in frame.collect_schema().items():
        if dtype.is_object():
            raise InvalidTypeError(
                f"column {name!r} holds Python objects, which have no form in Arrow: "
                "give it another type with map_elements()"
            )


def as_schema(schema: pa.Schema) -> pa.Schema:
    with converting("schema"):
        return pa.schema(schema)


def as_stream(rows: pa.Table | pa.RecordBatchReader) -> Stream:
    if isinstance(rows, pa.Table):
        return Stream(rows.schema, list(map(_validated, rows.to_batches())))
    return Stream(rows.schema, map(_validated, rows))


def stream_for_store(data: Rows) -> Stream:
    """A store changes the order of rows, so an index has to be a column there."""
    rows = as_arrow(data)
    return as_stream(with_index_column(rows) if isinstance(rows, pa.Table) else rows)


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    """The C interface doesn't tell the size of a buffer, so only pyarrow can check it."""
    with converting("a batch is invalid"):
        try:
            batch.validate()
        except pa.ArrowInvalid:
            for name, column in zip(batch.schema.names, batch.columns, strict=True):
                with converting(f"column {name!r}"):
                    column.validate()
            raise
    return batch
