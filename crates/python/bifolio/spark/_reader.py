"""Reads: the driver plans tasks, and each executor scans its pieces."""

import pickle
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.sql import datasource as spark
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from bifolio._filters import Condition
from bifolio._layouts import plain_tables
from bifolio._pushdown import UNKNOWN, Column, Outcome
from bifolio.spark._inputs import Piece, pieces
from bifolio.spark._options import Options
from bifolio.spark._types import conform, spark_type

# What opening a piece counts for when small ones are packed into a task, as a share of its bytes.
_PIECES_IN_TASK = 32
_ROWS_WITHOUT_COLUMNS = 1 << 16
_COMPARISONS = {
    spark.EqualTo: "==",
    spark.LessThan: "<",
    spark.LessThanOrEqual: "<=",
    spark.GreaterThan: ">",
    spark.GreaterThanOrEqual: ">=",
}


class Reader(spark.DataSourceReader):
    def __init__(self, options: Options, schema: StructType) -> None:
        self._options, self._schema = options, schema
        self._filters: list[spark.Filter] = []

    def partitions(self) -> list[spark.InputPartition]:
        tasks: list[list[Piece]] = [[]]
        most = room = self._options.split_bytes
        for piece in pieces(self._options, self._condition):
            cost = max(piece.size, most // _PIECES_IN_TASK)
            if cost > room and tasks[-1]:
                tasks.append([])
                room = most
            tasks[-1].append(piece)
            room -= cost
        return list(map(spark.InputPartition, tasks))

    def read(self, partition: spark.InputPartition) -> Iterator[pa.RecordBatch]:
        for piece in partition.value:
            yield from self._read(pickle.loads(piece.pickled), piece)

    def _read(self, source: Any, piece: Piece) -> Iterator[pa.RecordBatch]:
        schema, wanted = source.schema, to_arrow_schema(self._schema, timezone="UTC")
        stored = set(schema.names)
        columns = [(name,) for name in wanted.names if name in stored]
        batch_size = None if columns else _ROWS_WITHOUT_COLUMNS
        reader = source.scan(
            columns, self._condition(schema), batch_size=batch_size, **piece.keywords
        )
        for table in plain_tables(reader):
            yield from conform(table, wanted)

    def _condition(self, schema: pa.Schema) -> Condition | None:
        outcome = UNKNOWN if self._options.filter is None else Outcome(self._options.filter)
        for filter in self._filters:
            outcome &= self._outcome(filter, schema)
        return outcome.filter()

    def _outcome(self, filter: spark.Filter, schema: pa.Schema) -> Outcome:
        if isinstance(filter, spark.Not):
            return ~self._outcome(filter.child, schema)
        column = Column.find(schema, getattr(filter, "attribute", ()))
        if column is None or not self._is_as_stored(column, schema):
            return UNKNOWN
        match filter:
            case spark.IsNull() | spark.EqualNullSafe(value=None):
                return column.is_null()
            case spark.IsNotNull():
                return ~column.is_null()
            case spark.EqualNullSafe(value=value):
                return column.is_in([pa.scalar(value)])
            case spark.In(value=values):
                return column.is_in(list(map(pa.scalar, values)))
            case spark.StringStartsWith(value=prefix):
                return column.starts_with(pa.scalar(prefix))
            case object(value=value) if type(filter) in _COMPARISONS:
                operator = _COMPARISONS[type(filter)]
                return column.compare(operator, pa.scalar(value), nan_is_greatest=True)
        return UNKNOWN

    def _is_as_stored(self, column: Column, schema: pa.Schema) -> bool:
        """With another type, from `schema()` or from other files, Spark may see other values."""
        if not column.path or column.path[0] not in self._schema.names:
            return False
        return spark_type(schema.field(column.path[0])) == self._schema[column.path[0]].dataType


class PushingReader(Reader):
    """Spark keeps the last filters that it pushed with the loaded frame, and applies them to every
    later scan of that, whatever its query. So this has to be asked for."""

    def pushFilters(self, filters: list[spark.Filter]) -> Iterable[spark.Filter]:
        self._filters = list(filters)
        # Spark is to check them all again.
        return filters
