"""Whatever holds rows, as a stream for the native code."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from bifolio._native import Readable
from bifolio._range_index import with_index_column
from bifolio._values import exact_array
from bifolio.errors import Error, InvalidInputError, InvalidTypeError

# Naming the classes that `as_arrow` takes would take importing every library that has one.
Rows: TypeAlias = Any

# The first this many dicts of a generator give the columns their types.
_DICTS_IN_BATCH = 10_000
_HUGGING_FACE_ROWS = 1_000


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


def is_polars_series(data: object) -> bool:
    return _is_a(data, "polars", "Series")


def as_arrow(data: Rows, if_empty: pa.Schema | None = None) -> pa.Table | pa.RecordBatchReader:
    """`if_empty` is the schema for a list or a generator that has nothing in it."""
    if isinstance(data, pa.Table | pa.RecordBatchReader):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.Table.from_batches([data])
    if isinstance(data, Readable):
        return data.scan()
    if _is_a(data, "polars", "DataFrame") or _is_a(data, "polars", "LazyFrame"):
        _refuse_objects(data)
    if _is_a(data, "polars", "LazyFrame"):
        data = data.collect_batches()
    if _is_a(data, "duckdb", "DuckDBPyConnection"):
        return data.to_arrow_reader()
    if _is_a(data, "pyarrow.dataset", "Dataset"):
        return data.scanner().to_reader()
    if _is_a(data, "datasets", "Dataset") or _is_a(data, "datasets", "IterableDataset"):
        return _from_hugging_face(data)
    if _is_a(data, "datasets", "DatasetDict") or _is_a(data, "datasets", "IterableDatasetDict"):
        raise InvalidTypeError(f"write one of the splits at a time: {', '.join(map(str, data))}")
    with converting(f"can't write this {type(data).__name__}"):
        if hasattr(data, "__arrow_c_stream__"):
            reader = pa.RecordBatchReader.from_stream(data)
            return reader.read_all() if is_pandas_frame(data) else reader
        if hasattr(data, "__arrow_c_array__"):
            return as_arrow(pa.record_batch(data))
    if isinstance(data, list | tuple | Iterator):
        return _from_items(data, if_empty)
    raise InvalidTypeError(
        f"can't write a {type(data).__name__}: it has no __arrow_c_stream__; "
        "pyarrow.table() or pyarrow.RecordBatchReader.from_batches() may take it"
    )


def _from_hugging_face(dataset: Any) -> pa.Table | pa.RecordBatchReader:
    """Its `data` would have the rows that a shuffle or a filter has left out."""
    tables = dataset.with_format("arrow").iter(_HUGGING_FACE_ROWS)
    if dataset.features is None:
        return _from_items(tables)
    schema = dataset.features.arrow_schema
    batches = (batch for table in tables for batch in table.to_batches())
    bare = (batch.replace_schema_metadata() for batch in batches)
    return pa.RecordBatchReader.from_batches(schema, bare)


def _from_items(
    items: Iterable[Any], if_empty: pa.Schema | None = None
) -> pa.Table | pa.RecordBatchReader:
    """From a dict for each row, or from batches, tables or frames that are like the first."""
    rest = iter(items)
    if not (start := list(islice(rest, 1))):
        if if_empty is not None:
            return pa.Table.from_batches([], if_empty)
        raise InvalidInputError("there are no rows to take a schema from: write an empty table")
    if not isinstance(start[0], Mapping):
        first = _as_part(start[0])
        parts = chain([first], map(_as_part, rest))
        batches = (part.to_batches() if isinstance(part, pa.Table) else part for part in parts)
        return pa.RecordBatchReader.from_batches(first.schema, chain.from_iterable(batches))
    if not isinstance(items, Iterator):
        return _from_dicts([*start, *rest])
    head = _from_dicts([*start, *islice(rest, _DICTS_IN_BATCH - 1)])
    groups = iter(lambda: list(islice(rest, _DICTS_IN_BATCH)), [])
    tables = chain([head], (_from_dicts(group, head.column_names) for group in groups))
    batches = (table.to_batches() for table in tables)
    return pa.RecordBatchReader.from_batches(head.schema, chain.from_iterable(batches))


def _as_part(item: Any) -> pa.Table | pa.RecordBatchReader:
    if isinstance(item, list | tuple) and not (item and isinstance(item[0], Mapping)):
        raise InvalidTypeError(f"a row has to be a dict, not a {type(item).__name__}")
    rows = as_arrow(item)
    return with_index_column(rows) if is_pandas_frame(item) else rows


def _from_dicts(rows: list[Any], known: Iterable[str] = ()) -> pa.Table:
    """A key that a row lacks is null there. `from_pylist` would have only the first row's keys."""
    for row in rows:
        if not isinstance(row, Mapping):
            raise InvalidTypeError(f"a row has to be a dict, not a {type(row).__name__}")
    columns = {}
    for name in dict.fromkeys(chain(known, *rows)):
        if not isinstance(name, str):
            raise InvalidTypeError(f"the name of a column has to be a string, not {name!r}")
        with converting(f"column {name!r}"):
            columns[name] = exact_array([row.get(name) for row in rows])
    return pa.table(columns)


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


def stream_with_index(data: Rows) -> Stream:
    """A store and a dataset change the order of rows, so an index has to be a column there."""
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
