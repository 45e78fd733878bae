"""Writes: each task stages files, and the driver commits those of the attempts that succeeded."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from bifolio._store import Store
from bifolio.errors import InvalidInputError
from bifolio.spark._names import Matching, relabelled
from bifolio.spark._options import Options


@dataclass(frozen=True)
class _Staged(WriterCommitMessage):
    files: bytes


def _stored_fields(store: Store, name: str) -> list[pa.Field]:
    """The table's columns, and the partition columns that it has no rows of yet."""
    if name not in store.tables():
        return [pa.field(column, pa.null()) for column in store.defaults().partition_by]
    table = store.table(name)
    awaited = [column for column in table.partition_by if column not in table.schema.names]
    return [*table.schema, *(pa.field(column, pa.null()) for column in awaited)]


def _in_utc(field: pa.Field) -> pa.Field:
    """Spark's instants have no zone, but come in the session's. A column can have only one."""
    kind = field.type
    if pa.types.is_timestamp(kind) and kind.tz is not None:
        return field.with_type(pa.timestamp(kind.unit, "UTC"))
    if pa.types.is_map(kind):
        return field.with_type(pa.map_(_in_utc(kind.key_field), _in_utc(kind.item_field)))
    if pa.types.is_list(kind):
        return field.with_type(pa.list_(_in_utc(kind.value_field)))
    if pa.types.is_struct(kind):
        return field.with_type(pa.struct(map(_in_utc, kind)))
    return field


class Writer(DataSourceArrowWriter):
    """What a failed attempt or job has staged is in no table, and a vacuum deletes it."""

    def __init__(
        self, options: Options, schema: StructType, overwrite: bool, matching: Matching
    ) -> None:
        if options.table is None:
            raise InvalidInputError("Spark writes to a store: name a table with option table")
        if options.partitions is not None and not overwrite:
            raise InvalidInputError('option partitions is for mode("overwrite")')
        if options.token is not None and overwrite:
            raise InvalidInputError('option token is for mode("append")')
        self._options, self._table = options, options.table
        self._replaced = (options.partitions or {}) if overwrite else None
        self._schema = to_arrow_schema(schema, timezone="UTC")
        self._matching = matching
        with options.open_store(read_only=False) as store:
            self._stored = _stored_fields(store, self._table)
            # Refuses a schema that doesn't fit before any task runs.
            self._stage(store, iter([]), matching)
            # Likewise a choice of partitions that the table doesn't allow.
            if overwrite and self._table in store.tables():
                table = store.table(self._table)
                self._replaced = matching.partitions(self._replaced, table.partition_by)
                # A source isn't told of partitionOverwriteMode=dynamic, which would keep the rest.
                if table.partition_by and options.partitions is None:
                    raise InvalidInputError(
                        f"table {self._table!r} is partitioned: say which to overwrite with "
                        "option partitions, or {} for all"
                    )
                table.scan(partitions=self._replaced, limit=0)

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        with self._options.open_store(read_only=False) as store:
            return _Staged(self._stage(store, iterator, self._matching.in_task()))

    def _stage(self, store: Store, iterator: Iterator[pa.RecordBatch], matching: Matching) -> bytes:
        def as_stored(schema: pa.Schema) -> pa.Schema:
            return pa.schema(matching.fields(list(map(_in_utc, schema)), self._stored))

        batches = (relabelled(batch, as_stored(batch.schema)) for batch in iterator)
        rows = pa.RecordBatchReader.from_batches(as_stored(self._schema), batches)
        return store.stage(self._table, rows)

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        staged = [message.files for message in messages if isinstance(message, _Staged)]
        if len(staged) < len(messages):
            raise InvalidInputError("a task has staged nothing, so nothing is committed")
        with self._options.open_store(read_only=False) as store:
            if self._replaced is None:
                store.commit(staged, token=self._options.token)
            else:
                store.replace_staged(self._table, staged, self._replaced)
