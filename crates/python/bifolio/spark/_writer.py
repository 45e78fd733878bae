"""Writes: each task stages files, and the driver commits those of the attempts that succeeded."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from bifolio.errors import InvalidInputError
from bifolio.spark._options import Options


@dataclass(frozen=True)
class _Staged(WriterCommitMessage):
    files: bytes


class Writer(DataSourceArrowWriter):
    """What a failed attempt or job has staged is in no table, and a vacuum deletes it."""

    def __init__(self, options: Options, schema: StructType, overwrite: bool) -> None:
        if options.table is None:
            raise InvalidInputError("Spark writes to a store: name a table with option table")
        if options.partitions is not None and not overwrite:
            raise InvalidInputError('option partitions is for mode("overwrite")')
        if options.token is not None and overwrite:
            raise InvalidInputError('option token is for mode("append")')
        self._options, self._table = options, options.table
        self._replaced = (options.partitions or {}) if overwrite else None
        # Batches come in the session's time zone, and a column can have only one.
        self._schema = to_arrow_schema(schema, timezone="UTC")
        # Creates the store, and refuses a schema that doesn't fit before any task runs.
        self.write(iter([]))
        with options.open_store(read_only=True) as store:
            # Likewise a choice of partitions that the table doesn't allow.
            if overwrite and self._table in store.tables():
                table = store.table(self._table)
                # A source isn't told of partitionOverwriteMode=dynamic, which would keep the rest.
                if table.partition_by and options.partitions is None:
                    raise InvalidInputError(
                        f"table {self._table!r} is partitioned: say which to overwrite with "
                        "option partitions, or {} for all"
                    )
                table.scan(partitions=self._replaced, limit=0)

    def write(self, iterator: Iterator[pa.RecordBatch]) -> WriterCommitMessage:
        batches = (batch.cast(self._schema) for batch in iterator)
        rows = pa.RecordBatchReader.from_batches(self._schema, batches)
        with self._options.open_store(read_only=False) as store:
            return _Staged(store.stage(self._table, rows))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        staged = [message.files for message in messages if isinstance(message, _Staged)]
        if len(staged) < len(messages):
            raise InvalidInputError("a task has staged nothing, so nothing is committed")
        with self._options.open_store(read_only=False) as store:
            if self._replaced is None:
                store.commit(staged, token=self._options.token)
            else:
                store.replace_staged(self._table, staged, self._replaced)
