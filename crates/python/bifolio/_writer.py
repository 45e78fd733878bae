"""Writing files."""

import os
from collections.abc import Mapping
from typing import Self

import pyarrow as pa

from bifolio._native import File, Writer
from bifolio._range_index import with_index_column, would_lose_index
from bifolio._sources import Rows, as_arrow, as_schema, as_stream, is_pandas_frame

Column = str | int | tuple[str | int, ...]

_MEMORY_BUDGET = 256 << 20


class FileWriter:
    """Writes a file a batch at a time, in bounded memory. See `write` for the arguments.

    The file appears when the writer is closed, whole. If the `with` block raises, or the writer is
    never closed, nothing appears and any older file stays.

    >>> with bifolio.FileWriter("ids.bfo", pyarrow.schema({"id": pyarrow.int64()})) as writer:
    ...     writer.write(pyarrow.table({"id": [1, 2]}))
    ...     writer.write(pyarrow.table({"id": [3]}))
    >>> bifolio.open("ids.bfo").num_rows
    3
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: pa.Schema,
        *,
        profile: str = "balanced",
        memory_budget: int = _MEMORY_BUDGET,
        threads: int | None = None,
        storage_options: Mapping[str, object] | None = None,
        encodings: Mapping[Column, str] | None = None,
        chunk_bytes: Mapping[Column, int] | None = None,
        compatibility: str | None = None,
    ) -> None:
        settings = (profile, memory_budget, threads, storage_options, encodings, chunk_bytes)
        self._schema = as_schema(schema)
        self._writer = Writer(
            self._schema, path, *settings, compatibility, check_category_order=True
        )
        self._is_open = True

    def write(self, data: Rows) -> None:
        """Add rows, which are given the writer's schema where nothing is lost and else refused.

        If their source fails, or any but its first batch is refused, the file is given up.
        """
        rows = as_arrow(data)
        # As a column, an index that the file has no place for is refused.
        is_index_lost = is_pandas_frame(data) and would_lose_index(rows.schema, self._schema)
        if isinstance(rows, pa.Table) and (is_index_lost or len(rows.schema) < len(self._schema)):
            rows = with_index_column(rows)
        self._writer.write(as_stream(rows))

    def close(self) -> None:
        """Complete the file. Closing it again does nothing."""
        if self._is_open:
            self._writer.finish()
            self._is_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._writer.abort()

    def __repr__(self) -> str:
        return f"<bifolio.FileWriter {self._writer.name!r}>"


def write(
    data: Rows,
    path: str | os.PathLike[str],
    profile: str = "balanced",
    memory_budget: int = _MEMORY_BUDGET,
    threads: int | None = None,
    *,
    storage_options: Mapping[str, object] | None = None,
    encodings: Mapping[Column, str] | None = None,
    chunk_bytes: Mapping[Column, int] | None = None,
    compatibility: str | None = None,
) -> None:
    """Write `data` to a file, which appears whole or not at all.

    Args:
        data: A pyarrow table, batch or reader, a pandas or Polars frame, a DuckDB result, or
            anything else with `__arrow_c_stream__`.
        path: A local path, or an `s3://`, `gs://`, `az://` or `https://` URL.
        profile: "balanced", or "compact" for smaller files that are slower to write and read.
        memory_budget: The bytes that the writer keeps to.
        threads: The most threads that work at once. The default is one a core.
        storage_options: Settings for the object store, such as `aws_endpoint`.
        encodings: An encoding for some columns, in place of the one chosen from the data.
        chunk_bytes: A chunk size for some columns. A lookup reads one chunk of each.
        compatibility: "1" to write only what the first release reads, which takes more space.

    >>> bifolio.write(pyarrow.table({"id": [1, 2]}), "ids.bfo", profile="compact")
    >>> bifolio.open("ids.bfo").read().to_pydict()
    {'id': [1, 2]}
    """
    rows = as_arrow(data)
    if is_pandas_frame(data):
        rows = with_index_column(rows)
    # What is one table already comes back as it is, with the dictionaries of all its chunks.
    is_one_table = isinstance(rows, pa.Table) or isinstance(data, File)
    settings = (profile, memory_budget, threads, storage_options, encodings, chunk_bytes)
    writer = Writer(
        rows.schema, path, *settings, compatibility, check_category_order=not is_one_table
    )
    try:
        writer.write(as_stream(rows))
    except BaseException:
        writer.abort()
        raise
    writer.finish()
