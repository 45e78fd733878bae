import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, Literal, Self, SupportsIndex, TypeAlias, final

import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds

from bifolio._filters import Condition
from bifolio._partitions import Availability, Chosen, Partition, Partitions
from bifolio._reports import Trigger
from bifolio._sources import Stream

_Column: TypeAlias = str | int | tuple[str | int, ...]
_Term: TypeAlias = tuple[_Column, str, Any]
_Filter: TypeAlias = Condition | Sequence[_Term] | Sequence[Sequence[_Term]]
_Partitions: TypeAlias = Partitions | Chosen | None
_Strings: TypeAlias = Literal["view", "dictionary"]

__all__ = [
    "VERSION",
    "Damage",
    "File",
    "IoStats",
    "Receipt",
    "Store",
    "Table",
    "Writer",
    "ipc_metadata",
    "list_objects",
    "plain",
]

VERSION: str

@final
class IoStats:
    @property
    def requests(self) -> int: ...
    @property
    def bytes(self) -> int: ...

@final
class Damage:
    @property
    def column(self) -> int | None: ...
    @property
    def name(self) -> str | None: ...
    @property
    def rows(self) -> range: ...

@final
class File:
    def __new__(
        cls,
        path: str | os.PathLike[str],
        mmap: bool = False,
        threads: int | None = None,
        storage_options: Mapping[str, object] | None = None,
        *,
        memory_budget: int | None = None,
        max_value_bytes: int | None = None,
    ) -> Self: ...
    @property
    def schema(self) -> pa.Schema: ...
    @property
    def num_rows(self) -> int: ...
    @property
    def size(self) -> int: ...
    def read(
        self,
        columns: Iterable[_Column] | None = None,
        filter: _Filter | None = None,
        rows: range | None = None,
        *,
        limit: int | None = None,
        strings: _Strings | None = None,
    ) -> pa.Table: ...
    def scan(
        self,
        columns: Iterable[_Column] | None = None,
        filter: _Filter | None = None,
        rows: range | None = None,
        batch_size: int | None = None,
        *,
        limit: int | None = None,
        strings: _Strings | None = None,
    ) -> pa.RecordBatchReader: ...
    def take(
        self,
        indices: Iterable[SupportsIndex],
        columns: Iterable[_Column] | None = None,
        *,
        strings: _Strings | None = None,
    ) -> pa.Table: ...
    def verify(self) -> list[Damage]: ...
    def to_dataset(self) -> ds.Dataset: ...
    def to_polars(self) -> pl.LazyFrame: ...
    def io_stats(self) -> IoStats: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...
    def __getnewargs_ex__(self) -> tuple[tuple[str], dict[str, Any]]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex, /) -> dict[str, Any]: ...
    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[dict[str, Any]]: ...

@final
class Writer:
    name: str
    def __new__(
        cls,
        schema: pa.Schema,
        path: str | os.PathLike[str],
        profile: str,
        memory_budget: int,
        threads: int | None,
        storage_options: Mapping[str, object] | None,
        encodings: Mapping[_Column, str] | None,
        chunk_bytes: Mapping[_Column, int] | None,
        compatibility: str | None,
        check_category_order: bool,
    ) -> Self: ...
    def write(self, stream: Stream) -> None: ...
    def finish(self) -> None: ...
    def abort(self) -> None: ...

@final
class Receipt:
    def wait(self, timeout: float | None = None) -> None: ...

@final
class Table:
    @property
    def name(self) -> str: ...
    @property
    def version(self) -> int: ...
    @property
    def schema(self) -> pa.Schema: ...
    @property
    def num_rows(self) -> int: ...
    @property
    def num_files(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def partition_by(self) -> dict[str, str | None]: ...
    @property
    def required(self) -> list[str]: ...
    def partitions(self) -> list[Partition]: ...
    def availability(self) -> Availability: ...
    def read(
        self,
        columns: Iterable[_Column] | None = None,
        filter: _Filter | None = None,
        *,
        partitions: _Partitions = None,
        limit: int | None = None,
    ) -> pa.Table: ...
    def scan(
        self,
        columns: Iterable[_Column] | None = None,
        filter: _Filter | None = None,
        *,
        partitions: _Partitions = None,
        batch_size: int | None = None,
        limit: int | None = None,
    ) -> pa.RecordBatchReader: ...
    def to_dataset(self, *, partitions: _Partitions = None) -> ds.Dataset: ...
    def to_polars(self, *, partitions: _Partitions = None) -> pl.LazyFrame: ...
    def io_stats(self) -> IoStats: ...
    def _splits(
        self, filter: _Filter | None, partitions: _Partitions, count: int
    ) -> list[Table]: ...

@final
class Store:
    name: str
    def __new__(
        cls,
        path: str | os.PathLike[str],
        storage_options: Mapping[str, object] | None,
        settings: dict[str, object],
    ) -> Self: ...
    def submit(self, table: str, stream: Stream) -> Receipt: ...
    def stage(self, table: str, stream: Stream) -> bytes: ...
    def commit(self, staged: Iterable[bytes], token: str | None) -> int: ...
    def replace(
        self,
        table: str,
        chosen: Partitions,
        valid_through: datetime | None,
        trigger: Trigger,
        stream: Stream,
    ) -> int: ...
    def replace_staged(
        self,
        table: str,
        chosen: Partitions,
        valid_through: datetime | None,
        trigger: Trigger,
        staged: Iterable[bytes],
    ) -> int: ...
    def declare_valid_through(self, table: str, time: datetime, chosen: Partitions) -> None: ...
    def create_table(
        self,
        name: str,
        partition_by: Iterable[str] | None,
        needed: Iterable[str],
        schema: pa.Schema | None,
    ) -> None: ...
    def defaults(self) -> tuple[dict[str, str | None], list[str]]: ...
    def set_defaults(self, partition_by: Iterable[str], needed: Iterable[str]) -> None: ...
    def table_from_bytes(self, bytes: bytes) -> Table: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...
    def tables(self) -> list[str]: ...
    def table(self, name: str, version: int | None) -> Table: ...
    def history(self) -> list[tuple[int, datetime, str, Trigger | None]]: ...
    def stats(self) -> tuple[list[tuple[int, int]], str | None]: ...
    def compact(self, table: str) -> tuple[int, int]: ...
    def vacuum(self, retain: float) -> tuple[int, int, int]: ...
    def verify(self) -> list[tuple[str | None, str]]: ...

def plain(reader: pa.RecordBatchReader) -> pa.Table: ...
def ipc_metadata(file: bytes) -> list[tuple[str, str]] | None: ...
def list_objects(url: str, storage_options: Mapping[str, object] | None) -> list[str]: ...
