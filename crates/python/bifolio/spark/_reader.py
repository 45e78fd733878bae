"""Reads: the driver plans tasks, and each executor scans its pieces."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
from pyspark.sql import datasource as spark
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from bifolio._filters import Condition, Renamed
from bifolio._layouts import plain_tables
from bifolio._pushdown import UNKNOWN, Column, Outcome
from bifolio.spark._inputs import Piece, pieces
from bifolio.spark._names import Matching, relabelled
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
    def __init__(
        self, options: Options, schema: StructType, matching: Matching, *, is_inferred: bool
    ) -> None:
        self._options, self._schema = options, schema
        self._matching = matching
        self._is_inferred = is_inferred
        self._filters: list[spark.Filter] = []

    def partitions(self) -> list[spark.InputPartition]:
        tasks: list[list[Piece]] = [[]]
        most = room = self._options.split_bytes
        # Spark's filters rule files out only by exact names, which no setting reads another way.
        condition = partial(self._condition, in_option=self._matching, in_schema=Matching.EXACT)
        for piece in pieces(self._options, condition, self._matching):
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
        in_option = self._matching.in_task()
        # This refuses one that is ambiguous.
        in_option.spellings(self._options.columns or [], schema.names)
        # An inferred schema is read in the way that it was made.
        in_schema = self._matching if self._is_inferred else in_option
        as_stored = pa.schema(in_schema.fields(list(wanted), list(schema)))
        stored = set(schema.names)
        columns = [(name,) for name in as_stored.names if name in stored]
        batch_size = None if columns else _ROWS_WITHOUT_COLUMNS
        condition = self._condition(schema, in_option, in_schema)
        reader = source.scan(columns, condition, batch_size=batch_size, **piece.keywords)
        for table in plain_tables(reader):
            yield from (relabelled(batch, wanted) for batch in conform(table, as_stored))

    def _condition(
        self, schema: pa.Schema, in_option: Matching, in_schema: Matching
    ) -> Condition | None:
        """`in_option` matches the names in the `filter` option, and `in_schema` Spark's own."""
        outcome = UNKNOWN
        if (sql := self._options.filter) is not None:
            outcome = Outcome(Renamed(sql, partial(in_option.path, stored=schema)))
        for filter in self._filters:
            outcome &= self._outcome(filter, schema, in_schema)
        return outcome.filter()

    def _outcome(self, filter: spark.Filter, schema: pa.Schema, matching: Matching) -> Outcome:
        if isinstance(filter, spark.Not):
            return ~self._outcome(filter.child, schema, matching)
        column = self._column(getattr(filter, "attribute", ()), schema, matching)
        if column is None:
            return UNKNOWN
        match filter:
            case spark.IsNull() | spark.EqualNullSafe(value=None):
                return column.is_null()
            case spark.IsNotNull():
                return ~column.is_null()
            case spark.EqualNullSafe(value=value):
                return column.is_in(pa.array([value]))
            case spark.In(value=values):
                return column.is_in(pa.array(values))
            case spark.StringStartsWith(value=prefix):
                return column.has_text("starts with", pa.scalar(prefix))
            case object(value=value) if type(filter) in _COMPARISONS:
                operator = _COMPARISONS[type(filter)]
                return column.compare(operator, pa.scalar(value), nan_is_greatest=True)
        return UNKNOWN

    def _column(self, path: Sequence[str], schema: pa.Schema, matching: Matching) -> Column | None:
        """The stored column for a path of Spark's, if Spark sees its values as they are.

        With another type, from `schema()` or from other files, it may see others.
        """
        wanted = to_arrow_schema(self._schema, timezone="UTC")
        if not path or path[0] not in wanted.names:
            return None
        seen = matching.fields(list(wanted), list(schema))[wanted.names.index(path[0])]
        column = Column.find(schema, (seen.name, *matching.path(path, schema)[1:]))
        is_as_stored = column and spark_type(schema.field(seen.name)) == spark_type(seen)
        return column if is_as_stored else None


class PushingReader(Reader):
    """Spark keeps the last filters that it pushed with the loaded frame, and applies them to every
    later scan of that, whatever its query. So this has to be asked for."""

    def pushFilters(self, filters: list[spark.Filter]) -> Iterable[spark.Filter]:
        self._filters = list(filters)
        # Spark is to check them all again.
        return filters
