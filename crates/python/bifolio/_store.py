"""Tables in a folder or a bucket."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Self

import pyarrow as pa

from bifolio import _native
from bifolio._native import Receipt, Table
from bifolio._partitions import Availability, Partitions, check_time
from bifolio._range_index import schema_with_index_column
from bifolio._reports import Commit, Compaction, Defaults, Held, Problem, Stats, Trigger, Vacuum
from bifolio._sources import Rows, as_schema, stream_with_index

_PartitionBy = Iterable[str] | Mapping[str, str | None]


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
        max_value_bytes: The most that one row may decode to. A larger row is neither read nor
            written.
        storage_options: Settings for the object store, such as `aws_endpoint`.
        compatibility: "1" to write only what the first release reads, which takes more space.

    >>> with bifolio.Store("shop") as store:
    ...     store.append("orders", pyarrow.table({"id": [1, 2]}))
    ...     store.append("orders", pyarrow.table({"id": [3], "note": ["late"]}))
    ...     store.table("orders").read(filter="id > 1").to_pylist()
    [{'id': 2, 'note': None}, {'id': 3, 'note': 'late'}]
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
        max_value_bytes: int = 1 << 30,
        storage_options: Mapping[str, object] | None = None,
        compatibility: str | None = None,
    ) -> None:
        settings = {
            "read_only": read_only,
            "memory_budget": memory_budget,
            "flush_after": flush_after,
            "timeout": timeout,
            "file_bytes": file_bytes,
            "profile": profile,
            "compatibility": compatibility,
            "mmap": mmap,
            "max_value_bytes": max_value_bytes,
        }
        self._store = _native.Store(path, storage_options, settings)

    def create_table(
        self,
        name: str,
        partition_by: _PartitionBy | None = None,
        required: Iterable[str] = (),
        *,
        schema: pa.Schema | None = None,
    ) -> None:
        """Create a table, which is only needed to give it partitions or a schema before its rows.

        It can be called again with the same `partition_by`, also to change what is required.

        Args:
            name: Any text.
            partition_by: Columns, or a dict that gives each a kind: "hour", "day", "month", "year",
                "categorical", or None to go by its type. Without this, the store's `defaults`.
            required: Those of them that a read or a replace has to constrain.
            schema: Its columns so far.
        """
        declared = None if schema is None else schema_with_index_column(as_schema(schema))
        self._store.create_table(name, partition_by, required, declared)

    def defaults(self) -> Defaults:
        """How new tables are partitioned."""
        return Defaults(*self._store.defaults())

    def set_defaults(self, partition_by: _PartitionBy, required: Iterable[str] = ()) -> None:
        """Set how new tables are partitioned. See `create_table`."""
        self._store.set_defaults(partition_by, required)

    def append(self, table: str, data: Rows) -> None:
        """Add rows to a table, which is created or widened as need be: all of them or none.

        When this returns they survive a crash, and every new snapshot has them. `data` is anything
        that `bifolio.write` takes.
        """
        self.submit(table, data).wait()

    def submit(self, table: str, data: Rows) -> Receipt:
        """`append` without the wait for the log, so that many appends share one write."""
        return self._store.submit(table, stream_with_index(data))

    def stage(self, table: str, data: Rows) -> bytes:
        """Write rows to files of their own, for `commit` to add in this process or another."""
        return self._store.stage(table, stream_with_index(data))

    def commit(self, staged: Iterable[bytes], *, token: str | None = None) -> int:
        """Add what `stage` returned, all or none and only once, and return a version that has it.

        With a `token`, nothing is added to a table that got other files under it.

        >>> store = bifolio.Store("shop")
        >>> for attempt in range(2):
        ...     staged = store.stage("orders", pyarrow.table({"id": [1, 2]}))
        ...     version = store.commit([staged], token="monday")
        >>> store.table("orders").num_rows
        2
        """
        return self._store.commit(staged, token)

    def replace(
        self,
        table: str,
        data: Rows,
        partitions: Partitions,
        *,
        valid_through: datetime | None = None,
        trigger: Trigger = "person",
    ) -> int:
        """Swap the rows of some partitions for `data` in one commit, and return its version.

        The partitions are then present, with rows or without. A row of any other refuses it all,
        and so does a time in the middle of a period, such as the 17th where partitions are months.

        Args:
            table: The table's name.
            data: Anything that `bifolio.write` takes.
            partitions: For some partition columns, a value, a `range`, a `Between` or a list of
                those. `{}` is the whole table.
            valid_through: What `declare_valid_through` is to do in the same commit.
            trigger: Who asked, for the history.

        >>> with bifolio.Store("shop") as store:
        ...     store.create_table("sales", partition_by=["day"])
        ...     store.append("sales", pyarrow.table({"day": [1, 4]}))
        ...     holes = store.availability("sales").holes
        ...     version = store.replace("sales", pyarrow.table({"day": [2]}), {"day": holes})
        ...     holes, store.availability("sales").holes
        ([Between(first=2, last=3)], [])
        """
        check_time("valid_through", valid_through)
        return self._store.replace(
            table, partitions, valid_through, trigger, stream_with_index(data)
        )

    def replace_staged(
        self,
        table: str,
        staged: Iterable[bytes],
        partitions: Partitions,
        *,
        valid_through: datetime | None = None,
        trigger: Trigger = "person",
    ) -> int:
        """`replace` with what `stage` returned. Calling it again with the same does nothing."""
        check_time("valid_through", valid_through)
        return self._store.replace_staged(table, partitions, valid_through, trigger, staged)

    def declare_valid_through(
        self, table: str, time: datetime, partitions: Partitions | None = None
    ) -> None:
        """Declare that a table has all its rows up to `time`, or has for some required values."""
        check_time("time", time)
        self._store.declare_valid_through(table, time, {} if partitions is None else partitions)

    def availability(self, table: str) -> Availability:
        """Which of a table's partitions are present, and how fresh they are."""
        return self.table(table).availability()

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

    def verify(self) -> list[Problem]:
        """Check the manifests, the log and every byte of the files, and list what is wrong."""
        return [Problem(*problem) for problem in self._store.verify()]

    def close(self) -> None:
        """Wait for the appends that are under way, and flush if this is the streaming writer."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<bifolio.Store {self._store.name!r}>"


def unpickle_table(
    path: str,
    storage_options: dict[str, str],
    mmap: bool,
    state: bytes,
    max_value_bytes: int = 1 << 30,
) -> Table:
    store = Store(
        path,
        read_only=True,
        mmap=mmap,
        max_value_bytes=max_value_bytes,
        storage_options=storage_options,
    )
    return store._store.table_from_bytes(state)
