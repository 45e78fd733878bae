"""Writing files."""

import os
from collections.abc import Iterable, Mapping
from typing import BinaryIO, Self

import pyarrow as pa

from bifolio._native import File, Writer
from bifolio._range_index import with_index_column, would_lose_index
from bifolio._sources import (
    Rows,
    Stream,
    as_arrow,
    as_schema,
    as_stream,
    is_pandas_frame,
    stream_with_index,
)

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
        path: str | os.PathLike[str] | BinaryIO,
        schema: pa.Schema,
        *,
        profile: str = "balanced",
        memory_budget: int = _MEMORY_BUDGET,
        threads: int | None = None,
        storage_options: Mapping[str, object] | None = None,
        encodings: Mapping[Column, str] | None = None,
        chunk_bytes: Mapping[Column, int] | None = None,
        compatibility: str | None = None,
        index: Iterable[Column] | None = None,
    ) -> None:
        settings = (profile, memory_budget, threads, storage_options, encodings, chunk_bytes)
        self._schema = as_schema(schema)
        self._writer = Writer(
            self._schema,
            path,
            *settings,
            compatibility,
            index,
            check_category_order=True,
            sharding=None,
        )
        self._is_open = True

    def write(self, data: Rows) -> None:
        """Add rows, which are given the writer's schema where nothing is lost and else refused.

        If their source fails, or any but its first batch is refused, the file is given up.
        """
        rows = as_arrow(data, if_empty=self._schema)
        # As a column, an index that the file has no place for is refused.
        is_index_lost = is_pandas_frame(data) and would_lose_index(rows.schema, self._schema)
        if isinstance(rows, pa.Table) and (is_index_lost or len(rows.schema) < len(self._schema)):
            rows = with_index_column(rows)
        self._writer.write(as_stream(rows))

    def checkpoint(self) -> None:
        """Write out the rows so far, so that `recover` gets them back if the file is never closed.

        From now on, a local file stays as a hidden `.bifolio-*.tmp` even after an exception.
        """
        self._writer.checkpoint()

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
    path: str | os.PathLike[str] | BinaryIO,
    profile: str = "balanced",
    memory_budget: int = _MEMORY_BUDGET,
    threads: int | None = None,
    *,
    storage_options: Mapping[str, object] | None = None,
    encodings: Mapping[Column, str] | None = None,
    chunk_bytes: Mapping[Column, int] | None = None,
    compatibility: str | None = None,
    index: Iterable[Column] | None = None,
) -> None:
    """Write `data` to a file, which appears whole or not at all.

    Args:
        data: A pyarrow table, batch or reader, a pandas or Polars frame, a DuckDB result, a Hugging
            Face dataset, a list or a generator of batches or of dicts, or anything with
            `__arrow_c_stream__`.
        path: A local path, an `s3://`, `gs://`, `az://`, `https://` or `file://` URL, or a binary
            file object, which is left open.
        profile: "balanced", or "compact" for smaller files that are slower to write and read.
        memory_budget: The bytes that the writer keeps to.
        threads: The most threads that work at once. The default is one a core.
        storage_options: Settings for the object store, such as `aws_endpoint`.
        encodings: An encoding for some columns, in place of the one chosen from the data.
        chunk_bytes: A chunk size for some columns. A lookup reads one chunk of each.
        compatibility: "1" to write only what the first release reads, which takes more space.
        index: Columns to give a key index, by which `=` and `IN` find their rows at once.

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
    _write_all(
        Writer(rows.schema, path, *settings, compatibility, index, not is_one_table, None),
        as_stream(rows),
    )


def write_dataset(
    data: Rows,
    folder: str | os.PathLike[str],
    *,
    partition_by: Iterable[str] | None = None,
    file_rows: int | None = None,
    file_bytes: int = 512 << 20,
    mode: str = "error",
    profile: str = "balanced",
    memory_budget: int = _MEMORY_BUDGET,
    threads: int | None = None,
    storage_options: Mapping[str, object] | None = None,
    encodings: Mapping[Column, str] | None = None,
    chunk_bytes: Mapping[Column, int] | None = None,
    compatibility: str | None = None,
    index: Iterable[Column] | None = None,
) -> None:
    """Write `data` to a folder of files, each of which appears whole or not at all.

    If it fails, the files that it has written are deleted. See `write` for the other arguments.

    Args:
        folder: A local path, or an `s3://`, `gs://` or `az://` URL.
        partition_by: Columns for whose values to make folders such as `year=2024`.
        file_rows: The most rows in a file.
        file_bytes: The size of file to aim for.
        mode: If the folder already has files: "error", "append", or "overwrite" to delete them all
            once the new ones are complete.
        memory_budget: The bytes that the writer keeps to, however many partitions there are.

    >>> bifolio.write_dataset(pyarrow.table({"id": [1, 2, 3]}), "ids", file_rows=2)
    >>> bifolio.dataset("ids").num_files
    2
    """
    stream = stream_with_index(data)
    is_one_table = isinstance(stream.batches, list) or isinstance(data, File)
    settings = (profile, memory_budget, threads, storage_options, encodings, chunk_bytes)
    sharding = {
        "partition_by": partition_by,
        "file_rows": file_rows,
        "file_bytes": file_bytes,
        "mode": mode,
    }
    _write_all(
        Writer(stream.schema, folder, *settings, compatibility, index, not is_one_table, sharding),
        stream,
    )


def _write_all(writer: Writer, stream: Stream) -> None:
    try:
        writer.write(stream)
    except BaseException:
        writer.abort()
        raise
    writer.finish()
