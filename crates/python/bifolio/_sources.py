"""Whatever holds rows, as a stream for the native code."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import pyarrow as pa

from bifolio._native import File, Table
from bifolio.errors import Error, InvalidInputError, InvalidTypeError

# Naming the classes that `as_reader` takes would take importing every library that has one.
Rows: TypeAlias = Any
_Result = TypeVar("_Result")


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


def as_reader(data: Rows) -> pa.RecordBatchReader:
    if isinstance(data, pa.RecordBatchReader):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.RecordBatchReader.from_batches(data.schema, [data])
    if isinstance(data, pa.Table):
        return data.to_reader()
    if isinstance(data, File | Table):
        return data.scan()
    if _is_a(data, "polars", "LazyFrame"):
        data = data.collect_batches()
    if _is_a(data, "duckdb", "DuckDBPyConnection"):
        return data.to_arrow_reader()
    if _is_a(data, "pyarrow.dataset", "Dataset"):
        return data.scanner().to_reader()
    with converting(f"can't write this {type(data).__name__}"):
        if hasattr(data, "__arrow_c_stream__"):
            return pa.RecordBatchReader.from_stream(data)
        if hasattr(data, "__arrow_c_array__"):
            return as_reader(pa.record_batch(data))
    raise InvalidTypeError(
        f"can't write a {type(data).__name__}: it has no __arrow_c_stream__; "
        "pyarrow.table() or pyarrow.RecordBatchReader.from_batches() may take it"
    )


def without_rows(schema: pa.Schema) -> pa.RecordBatchReader:
    with converting("schema"):
        return pa.RecordBatchReader.from_batches(pa.schema(schema), [])


def feed(data: Rows, consume: Callable[[pa.RecordBatchReader], _Result]) -> _Result:
    """Call `consume` with the rows. If their source raises, so does this, with that exception."""
    reader = as_reader(data)
    if isinstance(data, pa.RecordBatch | pa.Table):
        return consume(reader)
    failures: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from reader
        except BaseException as error:
            failures.append(error)
            raise

    try:
        return consume(pa.RecordBatchReader.from_batches(reader.schema, batches()))
    except InvalidInputError:
        # The exception has crossed Arrow's C interface, and lost its type there.
        if not failures or isinstance(failures[0], GeneratorExit):
            raise
    raise failures.pop()
