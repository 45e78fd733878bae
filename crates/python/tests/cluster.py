"""A Spark cluster of two executors, each a process of its own, on loopback."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import bifolio.spark

# These JVMs live for a minute, in which the optimizing compiler would only take the CPU.
JAVA_OPTIONS = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SETTINGS = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": JAVA_OPTIONS,
    "spark.executor.extraJavaOptions": JAVA_OPTIONS,
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "120s",
    "spark.sql.session.timeZone": "America/Lima",
    "spark.sql.shuffle.partitions": "2",
    "spark.task.maxFailures": "2",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}


def java_version():
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=home and os.path.join(home, "bin"))
    printed = java and subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    found = re.search(r'version "(\d+)', printed or "")
    return int(found[1]) if found else 0


@contextmanager
def start(folder: Path):
    if java_version() < 17:
        give_up = pytest.fail if os.environ.get("BIFOLIO_REQUIRE_SPARK") else pytest.skip
        give_up("Spark needs Java 17 or later, on the PATH or in JAVA_HOME")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "localhost")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        folders = {"spark.local.dir": str(folder), "spark.sql.warehouse.dir": str(folder / "sql")}
        spark = SparkSession.builder.config(map=SETTINGS | folders).getOrCreate()
    bifolio.spark.register(spark)
    try:
        yield spark
    finally:
        spark.stop()


def register_metered(spark, folder):
    """`format("metered")`: ours, which notes in `folder` the bytes read of each piece."""

    class Metered(bifolio.spark._DataSource):
        def reader(self, schema):
            reader = super().reader(schema)

            class MeteredReader(type(reader)):
                def _read(self, source, *piece):
                    import uuid

                    yield from super()._read(source, *piece)
                    (folder / uuid.uuid4().hex).write_text(str(source.io_stats().bytes))

            reader.__class__ = MeteredReader
            return reader

        @classmethod
        def name(cls):
            return "metered"

    spark.dataSource.register(Metered)
