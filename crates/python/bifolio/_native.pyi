import os
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, Literal, SupportsIndex, TypeAlias

import pyarrow as pa

_Column: TypeAlias = str | int | tuple[str | int, ...]
_Term: TypeAlias = tuple[_Column, str, Any]
_Filter: TypeAlias = str | Sequence[_Term] | Sequence[Sequence[_Term]]
_Strings: TypeAlias = Literal["view", "dictionary"]

VERSION: str

class IoStats:
    @property
    def requests(self) -> int: ...
    @property
    def bytes(self) -> int: ...

class Damage:
    @property
    def column(self) -> int | None: ...
    @property
    def name(self) -> str | None: ...
    @property
    def rows(self) -> range: ...

class File:
    def __init__(
        self,
        path: str | os.PathLike[str],
        mmap: bool = False,
        threads: int | None = None,
        storage_options: dict[str, Any] | None = None,
        *,
        memory_budget: int = ...,
        max_value_bytes: int | None = None,
    ) -> None: ...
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
    def io_stats(self) -> IoStats: ...

class Writer:
    def __init__(
        self,
        empty: pa.RecordBatchReader,
        path: str | os.PathLike[str],
        profile: str,
        memory_budget: int,
        threads: int | None,
        storage_options: dict[str, object],
        overrides: Sequence[tuple[_Column, str | None, int | None]],
    ) -> None: ...
    def write(self, reader: pa.RecordBatchReader) -> None: ...
    def finish(self) -> None: ...
    def abort(self) -> None: ...

class Receipt:
    def wait(self, timeout: float | None = None) -> None: ...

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
    def read(
        self,
        columns: Iterable[_Column] | None = None,
        filter: _Filter | None = None,
        *,
        limit: int | None = None,
    ) -> pa.Table: ...
    def scan(
        self,
        columns: Iterable[_Column] | None = None,
        filter: _Filter | None = None,
        *,
        batch_size: int | None = None,
        limit: int | None = None,
    ) -> pa.RecordBatchReader: ...
    def io_stats(self) -> IoStats: ...

class Store:
    def __init__(
        self,
        path: str | os.PathLike[str],
        storage_options: dict[str, object],
        settings: dict[str, object],
    ) -> None: ...
    def submit(self, table: str, reader: pa.RecordBatchReader) -> Receipt: ...
    def stage(self, table: str, reader: pa.RecordBatchReader) -> bytes: ...
    def commit(self, staged: list[bytes], token: str | None) -> int: ...
    def flush(self) -> None: ...
    def close(self) -> None: ...
    def tables(self) -> list[str]: ...
    def table(self, name: str, version: int | None) -> Table: ...
    def history(self) -> list[tuple[int, datetime, str]]: ...
    def stats(self) -> tuple[list[tuple[int, int]], str | None]: ...
    def compact(self, table: str) -> tuple[int, int]: ...
    def vacuum(self, retain: float) -> tuple[int, int, int]: ...
    def verify(self) -> list[str]: ...
