"""A source and sinks for Ray Data. Ray's workers need this package too."""

import os
import pickle
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

import pyarrow as pa
from ray.data import DataContext, Datasink, Datasource, ReadTask
from ray.data.block import Block, BlockAccessor, BlockMetadata
from ray.data.datasource import WriteResult

from bifolio._clusters import loses, shared_path
from bifolio._layouts import plain_schema, plain_tables
from bifolio._native import Dataset, Table
from bifolio._store import Store
from bifolio._writer import write
from bifolio.errors import InvalidInputError, InvalidTypeError

__all__ = ["FolderSink", "Source", "TableSink"]

# Arrow would make the first of each into the second.
_MIXTURES = {
    "decimals and floats": pa.types.is_decimal,
    "text and bytes": lambda kind: kind in (pa.string(), pa.large_string()),
}


class Source(Datasource):
    """For `ray.data.read_datasource`. Each task reads a range of the rows that may match.

    Args:
        data: What `bifolio.dataset` or `Store.table` returns.
        columns: The columns to read.
        filter: A filter, as for `read`.
    """

    def __init__(
        self, data: Dataset | Table, *, columns: Sequence[str] | None = None, filter: Any = None
    ) -> None:
        super().__init__()
        if not isinstance(data, Dataset | Table):
            kind = type(data).__name__
            raise InvalidTypeError(f"data has to be a bifolio.dataset() or a table, not a {kind}")
        self._data, self._filter = data, filter
        # A split has all the columns, whatever has been selected.
        self._columns = data.schema.names if columns is None else columns
        self._schema = plain_schema(data.scan(self._columns, filter, limit=0).schema)

    def get_name(self) -> str:
        return "Bifolio"

    def estimate_inmemory_data_size(self) -> int:
        """Only the stored size is known, which the rows in memory are seldom below."""
        return self._data.size

    def get_read_tasks(
        self,
        parallelism: int,
        per_task_row_limit: int | None = None,
        data_context: DataContext | None = None,
    ) -> list[ReadTask]:
        tasks = []
        for split in self._splits(parallelism):
            rows = split.num_rows if self._filter is None else None
            metadata = BlockMetadata(num_rows=rows, size_bytes=None, exec_stats=None)
            # It stays pickled until it is read, or a plan would keep thousands of files open.
            read = partial(_read, pickle.dumps(split), self._columns, self._filter)
            tasks.append(ReadTask(read, metadata, self._schema, per_task_row_limit))
        return tasks

    def _splits(self, count: int) -> list[Dataset] | list[Table]:
        if isinstance(self._data, Table):
            return self._data._splits(self._filter, None, count)
        return self._data._splits(self._filter, count)


def _read(pickled: bytes, columns: Sequence[str], filter: Any) -> Iterator[pa.Table]:
    """Ray can't slice or sort views and runs."""
    return plain_tables(pickle.loads(pickled).scan(columns, filter))


def _rows_of(blocks: Iterable[Block]) -> pa.Table | None:
    """Ray infers each block's types by itself, so they may differ. It keeps them all in memory."""
    tables = (BlockAccessor.for_block(block).to_arrow() for block in blocks)
    with_rows = [table for table in tables if table.num_rows > 0]
    if not with_rows:
        return None
    united = pa.concat_tables(with_rows, promote_options="permissive")
    for field in chain.from_iterable(table.schema for table in with_rows):
        for mixture, is_kind in _MIXTURES.items():
            if loses(is_kind, field.type, united.schema.field(field.name).type):
                raise InvalidInputError(f"column {field.name!r} has both {mixture}")
    return united


class FolderSink(Datasink[None]):
    """For `Dataset.write_datasink`: each task adds one file to a folder.

    A task that is retried replaces its own file. A job that fails leaves the files that it wrote.
    Further arguments are those of `bifolio.write`.
    """

    def __init__(self, folder: str | os.PathLike[str], **options: Any) -> None:
        self._folder = shared_path(folder)
        self._options = options

    def on_write_start(self, schema: pa.Schema | None = None) -> None:
        if self._folder.startswith("file://"):
            os.makedirs(url2pathname(urlsplit(self._folder).path), exist_ok=True)
        elif "://" not in self._folder:
            os.makedirs(self._folder, exist_ok=True)

    def write(self, blocks: Iterable[Block], ctx: Any) -> None:
        if (rows := _rows_of(blocks)) is not None:
            name = f"{ctx.kwargs['write_uuid']}-{ctx.task_idx:06}.bfo"
            write(rows, f"{self._folder.rstrip('/')}/{name}", **self._options)


class TableSink(Datasink[bytes | None]):
    """For `Dataset.write_datasink`: appends to a store's table, in one commit.

    A task that is retried adds no duplicates, and a job that fails adds nothing.

    Args:
        store: The path or URL of the store.
        table: The name of the table, which is created or widened as need be.
        token: A name for the append. If it runs again with the same token, it adds nothing.
        storage_options: Settings for the object store, such as `aws_endpoint`.
    """

    def __init__(
        self,
        store: str | os.PathLike[str],
        table: str,
        *,
        token: str | None = None,
        storage_options: Mapping[str, object] | None = None,
    ) -> None:
        self._open = partial(Store, shared_path(store), storage_options=storage_options)
        self._table, self._token = table, token

    def write(self, blocks: Iterable[Block], ctx: Any) -> bytes | None:
        if DataContext.get_current().checkpoint_config is not None:
            raise InvalidInputError(
                "Ray's checkpoints would skip rows that were staged and never committed: "
                "unset checkpoint_config, or use a FolderSink"
            )
        if (rows := _rows_of(blocks)) is None:
            return None
        with self._open() as store:
            return store.stage(self._table, rows)

    def on_write_complete(self, write_result: WriteResult[bytes | None]) -> None:
        staged = [files for files in write_result.write_returns if files is not None]
        with self._open() as store:
            store.commit(staged, token=self._token)
