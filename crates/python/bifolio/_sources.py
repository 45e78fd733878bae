"""Whatever holds rows, as a stream for the native code."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import pyarrow as pa

from bifolio.errors import InvalidInputError

_Result = TypeVar("_Result")


def as_reader(data: Any) -> pa.RecordBatchReader:
    if isinstance(data, pa.RecordBatchReader):
        return data
    if isinstance(data, pa.RecordBatch):
        return pa.RecordBatchReader.from_batches(data.schema, [data])
    if isinstance(data, pa.Table):
        return data.to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(data)
    raise InvalidInputError(f"can't write a {type(data).__name__}: it has no __arrow_c_stream__")


def feed(
    data: Any,
    consume: Callable[[pa.RecordBatchReader], _Result],
    if_source_fails: Callable[[], None] = lambda: None,
) -> _Result:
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
    if_source_fails()
    raise failures.pop()
