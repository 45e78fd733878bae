"""Tables in a folder or a bucket."""

import os
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Self

import pyarrow as pa

from bifolio import _native
from bifolio._edits import (
    SchemaRule,
    as_condition,
    as_names,
    giving_batches,
    one_row,
    replacing,
    without_row_labels,
)
from bifolio._filters import Filter
from bifolio._native import Receipt, Table
from bifolio._partitions import Availability, Partitions, check_time
from bifolio._range_index import schema_with_index_column
from bifolio._reports import (
    Commit,
    Compaction,
    Defaults,
    Held,
    Problem,
    Repair,
    Stats,
    Trigger,
    Vacuum,
)
from bifolio._sources import Rows, as_schema, is_pandas_frame, stream_with_index

_PartitionBy = Iterable[str] | Mapping[str, str | None]


class Store:
    """Named tables in a folder or under a prefix of a bucket, which is created if need be.

    Many processes may have it open. The last one to start appending is its streaming writer, and
    the appends of the one before then raise `FencedError`. Those that open it as `shared` append
    beside each other.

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
        shared: Make each append a file and a commit of its own, so that it fences nobody.
        auto_compact: Merge small files on a thread, in the tables that this process adds rows to.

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
        shared: bool = False,
        auto_compact: bool = True,
    ) -> None:
        settings = {
            "shared": shared,
            "auto_compact": auto_compact,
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
        index: str | Iterable[str] = (),
    ) -> None:
        """Create a table, which is only needed to give it partitions, a schema or an index.

        It can be called again with the same `partition_by`, also to change what is required.

        Args:
            name: Any text.
            partition_by: Columns, or a dict that gives each a kind: "hour", "day", "month", "year",
                "categorical", or None to go by its type. Without this, the store's `defaults`.
            required: Those of them that a read or a replace has to constrain.
            schema: Its columns so far.
            index: Columns that each new file gets a key index for.
        """
        declared = None if schema is None else schema_with_index_column(as_schema(schema))
        self._store.create_table(name, partition_by, required, declared, as_names(index))

    def create_index(self, table: str, column: str) -> None:
        """Give a table a key index for a column. This compacts it, which writes its files again."""
        self._store.create_index(table, column)

    def drop_table(self, table: str) -> None:
        """Remove a table and its tags. Until a vacuum, `restore` can bring it back."""
        self._store.drop_table(table)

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
        schema: SchemaRule = "unite",
        if_unchanged: Table | None = None,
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
            schema: "new" to give the table the schema of `data`, which has to replace all of it.
            if_unchanged: A snapshot. If the partitions have changed since, raise `ConflictError`.

        >>> with bifolio.Store("shop") as store:
        ...     store.create_table("sales", partition_by=["day"])
        ...     store.append("sales", pyarrow.table({"day": [1, 4]}))
        ...     holes = store.availability("sales").holes
        ...     version = store.replace("sales", pyarrow.table({"day": [2]}), {"day": holes})
        ...     holes, store.availability("sales").holes
        ([Between(first=2, last=3)], [])
        """
        options = replacing(valid_through, trigger, schema, if_unchanged)
        return self._store.replace(table, partitions, options, stream_with_index(data))

    def replace_staged(
        self,
        table: str,
        staged: Iterable[bytes],
        partitions: Partitions,
        *,
        valid_through: datetime | None = None,
        trigger: Trigger = "person",
        schema: SchemaRule = "unite",
        if_unchanged: Table | None = None,
    ) -> int:
        """`replace` with what `stage` returned. If that has rows, a second call does nothing."""
        options = replacing(valid_through, trigger, schema, if_unchanged)
        return self._store.replace_staged(table, partitions, options, staged)

    def delete(self, table: str, where: Filter) -> int:
        """Delete the rows that pass a filter, in one commit, and return how many they were.

        >>> store = bifolio.Store("shop")
        >>> store.append("items", pyarrow.table({"id": [1, 2, 3], "price": [5, 6, 7]}))
        >>> store.delete("items", "id = 1"), store.update("items", {"price": 9}, where="id = 2")
        (1, 1)
        >>> store.upsert("items", [{"id": 3, "price": 1}, {"id": 4, "price": 2}], on=["id"])
        2
        >>> store.table("items").read().to_pydict()
        {'id': [2, 3, 4], 'price': [9, 1, 2]}
        """
        return self._store.delete(table, as_condition(where))

    def update(self, table: str, values: Mapping[str, object], *, where: Filter) -> int:
        """Set some columns of the rows that pass a filter, and return how many those were."""
        row = one_row(values, self.table(table).schema)
        return self._store.update(table, row, as_condition(where))

    def upsert(self, table: str, data: Rows, *, on: str | Iterable[str]) -> int:
        """Add rows, each in place of any with its values in the columns `on`. Return their number.

        A row keeps its values in the columns that `data` lacks. `data` is held in memory.
        """
        if is_pandas_frame(data) and table in self.tables():
            data = without_row_labels(data, self.table(table).schema.names)
        return self._store.upsert(table, as_names(on), stream_with_index(data))

    def add_columns(
        self,
        table: str,
        function: Callable[[pa.RecordBatch], Rows],
        *,
        reads: str | Iterable[str] | None = None,
    ) -> None:
        """Add the columns that a function makes of others, in one commit. Only those are written.

        Args:
            table: The table's name.
            function: Gets a batch, and returns the new columns for its rows: as a batch, a table, a
                frame or a dict of arrays. It may get the same rows more than once.
            reads: The columns that it gets. The default is all of them.

        >>> store = bifolio.Store("shop")
        >>> store.append("notes", pyarrow.table({"text": ["one", "three"]}))
        >>> lengths = lambda rows: {"length": [len(it) for it in rows["text"].to_pylist()]}
        >>> store.add_columns("notes", lengths, reads=["text"])
        >>> store.table("notes").read(filter="length > 3").to_pylist()
        [{'text': 'three', 'length': 5}]
        """
        names = self.table(table).schema.names if reads is None else as_names(reads)
        self._store.add_columns(table, names, giving_batches(function))

    def rename_columns(self, table: str, names: Mapping[str, str]) -> None:
        """Give columns other names, by a dict from the old to the new. No file is written."""
        self._store.rename_columns(table, names)

    def drop_columns(self, table: str, columns: str | Iterable[str]) -> None:
        """Remove columns. Their bytes stay until a compaction and a vacuum."""
        self._store.drop_columns(table, as_names(columns))

    def tag(self, table: str, tag: str, *, version: int | str | None = None) -> None:
        """Name a table as it is now, or as it was in a version. No vacuum removes what that needs.

        >>> store = bifolio.Store("shop")
        >>> store.append("labels", pyarrow.table({"id": [1, 2]}))
        >>> store.tag("labels", "v1")
        >>> store.delete("labels", "id = 2")
        1
        >>> version = store.restore("labels", "v1")
        >>> store.table("labels").num_rows
        2
        """
        self._store.tag(table, tag, version)

    def tags(self, table: str) -> dict[str, int]:
        """A table's tags, each with the version that it is of."""
        return self._store.tags(table)

    def drop_tag(self, table: str, tag: str) -> None:
        """Remove a tag, so that a vacuum may delete what only it needs."""
        self._store.drop_tag(table, tag)

    def restore(self, table: str, version: int | str) -> int:
        """Give a table the rows and columns of a version or a tag, and return the new version."""
        return self._store.restore(table, version)

    def declare_valid_through(
        self, table: str, time: datetime, partitions: Partitions | None = None
    ) -> None:
        """Declare that a table has all its rows up to `time`, or has for some required values."""
        check_time("time", time)
        self._store.declare_valid_through(table, time, {} if partitions is None else partitions)

    def availability(self, table: str) -> Availability:
        """Which of a table's partitions are present, and how fresh they are."""
        return self.table(table).availability()

    def table(self, name: str, version: int | str | None = None) -> Table:
        """A snapshot with every append that has returned, or the table as it was.

        Args:
            name: The table's name.
            version: A tag, the `version` of a snapshot, or a number from `history`. The last leaves
                out the rows that were then only in the log.
        """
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
        """Merge a table's small files, and write those again that have been edited."""
        return Compaction(*self._store.compact(table))

    def vacuum(self, retain: float = 7 * 86_400) -> Vacuum:
        """Delete what only versions need that were replaced over `retain` seconds ago."""
        return Vacuum(*self._store.vacuum(retain))

    def verify(self) -> list[Problem]:
        """Check the manifests, the log and every byte of the files, and list what is wrong."""
        return [Problem(*problem) for problem in self._store.verify()]

    def format(self) -> int:
        """The store's format: 1, which the first release reads, or 2."""
        return self._store.format()

    def upgrade(self) -> bool:
        """Move the store to format 2, as its first edit would, and return whether it had to."""
        return self._store.upgrade()

    def close(self) -> None:
        """Wait for the appends that are under way, and flush if this is the streaming writer."""
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<bifolio.Store {self._store.name!r}>"


def repair(
    path: str | os.PathLike[str],
    *,
    dry_run: bool = True,
    storage_options: Mapping[str, object] | None = None,
) -> list[Repair]:
    """Tell what is damaged in a store and what a repair loses. With `dry_run=False`, repair it.

    It keeps all that is sound, moves the rest to the folder `set-aside`, and deletes nothing. The
    store needn't open, and no other process may use it meanwhile.
    """
    return [Repair(*found) for found in _native.repair(path, storage_options, dry_run)]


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
