"""A PySpark data source, `format("bifolio")`, for files, folders of them and a store's tables."""

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceReader, DataSourceWriter
from pyspark.sql.types import StructType

from bifolio.spark._inputs import schemas
from bifolio.spark._options import Options
from bifolio.spark._reader import PushingReader, Reader
from bifolio.spark._types import spark_schema
from bifolio.spark._writer import Writer

__all__ = ["register"]


class _DataSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "bifolio"

    def schema(self) -> StructType:
        options = Options.parse(self.options, "read")
        return spark_schema(schemas(options), options.columns)

    def reader(self, schema: StructType) -> DataSourceReader:
        options = Options.parse(self.options, "read")
        return (PushingReader if options.pushdown else Reader)(options, schema)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceWriter:
        return Writer(Options.parse(self.options, "write"), schema, overwrite)


def register(spark: SparkSession) -> None:
    """Make `format("bifolio")` known to a session. Its executors need this package too."""
    # This only allows it: a read asks for it with the `pushdown` option.
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    spark.dataSource.register(_DataSource)
