import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, BinaryIO, Literal, Self, SupportsIndex, TypeAlias, final

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
from typing_extensions import disjoint_base

from bifolio._filters import Condition
from bifolio._loader import Loader
from bifolio._partitions import Availability, Chosen, Partition, Partitions
from bifolio._reports import Trigger
from bifolio._sources import Stream

_Path: TypeAlias = str | os.PathLike[str]
_Column: TypeAlias = str | int | tuple[str | int, ...]
_Term: TypeAlias = tuple[_Column, str, Any]
_Filter: TypeAlias = Condition | Sequence[_Term] | Sequence[Sequence[_Term]]
_Partitions: TypeAlias = Partitions | Chosen | None
_Strings: TypeAlias = Literal["view", "dictionary"]

__all__ = [
    "VERSION",
    "Damage",
    "Dataset",
    "Epoch",
    "File",
    "IoStats",
    "Readable",
    "Receipt",
    "Store",
    "Table",
    "Writer",
    "ipc_metadata",
    "plain",
]

VERSION: str

@final
class IoStats:
    @property
    def files(self) -> int: ...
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

@disjoint_base
class Readable:
    @property
    def schema(self) -> pa.Schema: ...
    @property
    def num_rows(self) -> int: ...
    def read(
        self,
        columns: Iterable[_Column] | None = None,
        filter: _Filter | None = None,
        rows: range | None = None,
        *,
        limit: int | None = None,
        strings: _Strings | None = None,
        row_numbers: bool = False,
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
        row_numbers: bool = False,
    ) -> pa.RecordBatchReader: ...
    def take(
        self,
        indices: Iterable[SupportsIndex],
        columns: Iterable[_Column] | None = None,
        *,
        strings: _Strings | None = None,
    ) -> pa.Table: ...
    def explain(self, filter: _Filter) -> str: ...
    def head(self, n: int = 5) -> pa.Table: ...
    def to_pandas(self, *arguments: Any, **keywords: Any) -> pd.DataFrame: ...
    def to_dataset(self) -> ds.Dataset: ...
    def to_polars(self) -> pl.LazyFrame: ...
    def loader(self, *arguments: Any, **keywords: Any) -> Loader: ...
    def io_stats(self) -> IoStats: ...
    def _is_remote(self) -> bool: ...
    def _repr_html_(self) -> str: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __len__(self) -> int: ...
    def __getitem__(self, index: SupportsIndex, /) -> dict[str, Any]: ...
    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[dict[str, Any]]: ...

@final
class File(Readable):
    def __new__(
        cls,
        path: _Path | BinaryIO,
        mmap: bool = False,
        threads: int | None = None,
        storage_options: Mapping[str, object] | None = None,
        *,
        memory_budget: int | None = None,
        max_value_bytes: int | None = None,
    ) -> Self: ...
    @property
    def size(self) -> int: ...
    def select(self, columns: Iterable[_Column]) -> Self: ...
    def verify(self) -> list[Damage]: ...
    def close(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *_exception: object) -> None: ...

@final
class Dataset(Readable):
    def __new__(
        cls,
        source: _Path | Iterable[_Path],
        *,
        mmap: bool = False,
        threads: int | None = None,
        storage_options: Mapping[str, object] | None = None,
        memory_budget: int | None = None,
        max_value_bytes: int | None = None,
        _state: bytes | None = None,
    ) -> Self: ...
    @property
    def files(self) -> list[str]: ...
    @property
    def num_files(self) -> int: ...
    @property
    def size(self) -> int: ...
    def select(self, columns: Iterable[_Column]) -> Self: ...
    def _each_shard(self) -> list[Dataset]: ...
    def _splits(self, condition: _Filter | None, count: int) -> list[Dataset]: ...

@final
class Epoch:
    def __new__(
        cls,
        rows: int,
        rank: int,
        world_size: int,
        shuffle: tuple[int, int] | None,
        blocks: tuple[int, int] | None,
    ) -> Self: ...
    def rows(self, places: list[tuple[int, int]]) -> bytes: ...
    def __len__(self) -> int: ...

@final
class Writer:
    name: str
    def __new__(
        cls,
        schema: pa.Schema,
        path: _Path | BinaryIO,
        profile: str,
        memory_budget: int,
        threads: int | None,
        storage_options: Mapping[str, object] | None,
        encodings: Mapping[_Column, str] | None,
        chunk_bytes: Mapping[_Column, int] | None,
        compatibility: str | None,
        index: Iterable[_Column] | None,
        check_category_order: bool,
        sharding: Mapping[str, object] | None,
    ) -> Self: ...
    def write(self, stream: Stream) -> None: ...
    def finish(self) -> None: ...
    def abort(self) -> None: ...

@final
class Receipt:
    def wait(self, timeout: float | None = None) -> None: ...

@final
class Table(Readable):
    @property
    def name(self) -> str: ...
    @property
    def version(self) -> int: ...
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
        rows: range | None = None,
        *,
        limit: int | None = None,
        strings: _Strings | None = None,
        row_numbers: bool = False,
        partitions: _Partitions = None,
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
        row_numbers: bool = False,
        partitions: _Partitions = None,
    ) -> pa.RecordBatchReader: ...
    def select(self, columns: Iterable[_Column]) -> Self: ...
    def to_dataset(self, *, partitions: _Partitions = None) -> ds.Dataset: ...
    def to_polars(self, *, partitions: _Partitions = None) -> pl.LazyFrame: ...
    def _splits(
        self, condition: _Filter | None, chosen: _Partitions, count: int
    ) -> list[Table]: ...
    def __bool__(self) -> bool: ...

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
