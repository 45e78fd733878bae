"""A PySpark data source, `format("bifolio")`, for files, folders of them and a store's tables."""

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceWriter
from pyspark.sql.types import StructType

from bifolio.spark._inputs import schemas
from bifolio.spark._names import CASE_SENSITIVE, Matching, is_true
from bifolio.spark._options import Options
from bifolio.spark._reader import PushingReader, Reader
from bifolio.spark._types import spark_schema
from bifolio.spark._writer import Writer

__all__ = ["register"]


class _DataSource(DataSource):
    # How the driver matches names.
    _matching = Matching.EXACT_FIRST
    _is_schema_inferred = False

    @classmethod
    def name(cls) -> str:
        return "bifolio"

    def schema(self) -> StructType:
        options = Options.parse(self.options, "read")
        self._is_schema_inferred = True
        return spark_schema(schemas(options), options.columns, self._matching)

    def reader(self, schema: StructType) -> DataSourceReader:
        options = Options.parse(self.options, "read")
        reader = PushingReader if options.pushdown else Reader
        return reader(options, schema, self._matching, is_inferred=self._is_schema_inferred)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceWriter:
        return Writer(Options.parse(self.options, "write"), schema, overwrite, self._matching)


class _CaseSensitiveDataSource(_DataSource):
    _matching = Matching.EXACT


def register(spark: SparkSession) -> None:
    """Make `format("bifolio")` known to a session. Its executors need this package too.

    Call it again after changing `spark.sql.caseSensitive`, which the driver's planning isn't told.
    It turns on `spark.sql.python.filterPushdown.enabled` for the session.
    """
    # This only allows it: a read asks for it with the `pushdown` option.
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    is_case_sensitive = is_true(spark.conf.get(CASE_SENSITIVE) or "")
    spark.dataSource.register(_CaseSensitiveDataSource if is_case_sensitive else _DataSource)
