"""Tables in a folder or a bucket."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from functools import partial
from typing import NamedTuple, Self

from bifolio import _native
from bifolio._native import Receipt, Table
from bifolio._sources import Rows, feed


class Held(NamedTuple):
    """Some rows, and the memory that they take."""

    rows: int
    bytes: int


class Stats(NamedTuple):
    """The rows that wait for the log, those in open blocks, and those on their way to files."""

    queued: Held
    active: Held
    pending: Held
    flush_error: str | None


class Commit(NamedTuple):
    """One version of a store."""

    version: int
    time: datetime
    operation: str


class Compaction(NamedTuple):
    """How many files were merged, and into how many."""

    merged: int
    written: int


class Vacuum(NamedTuple):
    """The oldest version that can still be read, and the objects and bytes that were deleted."""

    oldest_version: int
    objects: int
    bytes: int


class Store:
    """Named tables in a folder or under a prefix of a bucket, which is created if need be.

    Many processes may have it open. The last one to start appending is its streaming writer, and
    the appends of the one before then raise `FencedError`.

    Args:
        path: A local path, or an `s3://`, `gs://` or `az://` URL.
        read_only: Never write, and fail if there is no store.
        memory_budget: The bytes for rows that aren't in files yet. Appends wait while it is full.
        flush_after: The seconds after which rows go to a file, however few they are.
        timeout: The seconds that an append waits for memory, and then for the log.
        file_bytes: The size of file that `compact` aims for.
        profile: "balanced", or "compact" for smaller files that are slower to write and read.
        mmap: Map local files into memory to read them.
        storage_options: Settings for the object store, such as `aws_endpoint`.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        read_only: bool = False,
        memory_budget: int = 256 << 20,
        flush_after: float = 60.0,
        *,
        timeout: float = 60.0,
        file_bytes: int = 256 << 20,
        profile: str = "balanced",
        mmap: bool = False,
        storage_options: Mapping[str, object] | None = None,
    ) -> None:
        settings = {
            "read_only": read_only,
            "memory_budget": memory_budget,
            "flush_after": flush_after,
            "timeout": timeout,
            "file_bytes": file_bytes,
            "profile": profile,
            "mmap": mmap,
        }
        self._store = _native.Store(path, storage_options, settings)

    def append(self, table: str, data: Rows) -> None:
        """Add rows to a table, which is created or widened as need be: all of them or none.

        When this returns they survive a crash, and every new snapshot has them. `data` is anything
        that `bifolio.write` takes.
        """
        self.submit(table, data).wait()

    def submit(self, table: str, data: Rows) -> Receipt:
        """`append` without the wait for the log, so that many appends share one write."""
        return feed(data, partial(self._store.submit, table))

    def stage(self, table: str, data: Rows) -> bytes:
        """Write rows to files of their own, for `commit` to add in this process or another."""
        return feed(data, partial(self._store.stage, table))

    def commit(self, staged: Iterable[bytes], token: str | None = None) -> int:
        """Add what `stage` returned, all or none and only once, and return a version that has it.

        With a `token`, nothing is added to a table that got other files under it.
        """
        return self._store.commit(staged, token)

    def table(self, name: str, version: int | None = None) -> Table:
        """A snapshot with every append that has returned, or the files of a retained version."""
        return self._store.table(name, version)

    def tables(self) -> list[str]:
        """The names of the tables."""
        return self._store.tables()

    def history(self) -> list[Commit]:
        """The versions that are retained, oldest first."""
        return [Commit(*commit) for commit in self._store.history()]

    def stats(self) -> Stats:
        """What this process holds in memory."""
        (queued, active, pending), error = self._store.stats()
        return Stats(Held(*queued), Held(*active), Held(*pending), error)

    def flush(self) -> None:
        """Write all the rows of the log to files."""
        self._store.flush()

    def compact(self, table: str) -> Compaction:
        """Merge a table's small files."""
        return Compaction(*self._store.compact(table))

    def vacuum(self, retain: float = 7 * 86_400) -> Vacuum:
        """Delete what only versions need that were replaced over `retain` seconds ago."""
        return Vacuum(*self._store.vacuum(retain))

    def verify(self) -> list[str]:
        """Check the manifests, the log and every byte of the files, and list what is wrong."""
        return self._store.verify()

    def close(self) -> None:
        """Wait for the appends that are under way, and flush if this is the streaming writer."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<bifolio.Store {self._store.name!r}>"
