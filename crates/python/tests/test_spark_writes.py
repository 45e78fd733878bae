"""Spark's writes, on a cluster: a job adds its rows once, or nothing."""

import datetime as dt
import json
import os

import pyarrow as pa
import pytest
from pyspark import TaskContext
from pyspark.sql import functions as F

import bifolio


def save(frame, path, mode="append", **options):
    frame.write.format("bifolio").mode(mode).options(table="t", **options).save(str(path))


def ids(path):
    return sorted(bifolio.Store(path, read_only=True).table("t").read(["id"])["id"].to_pylist())


def register_failing(spark, attempts):
    """`format("failing")`: ours, but the first attempts of the last task fail after they stage."""

    class Failing(bifolio.spark._DataSource):
        def writer(self, schema, overwrite):
            writer = super().writer(schema, overwrite)

            class FailingWriter(type(writer)):
                def write(self, batches):
                    staged, task = super().write(batches), TaskContext.get()
                    if task.partitionId() == 3 and task.attemptNumber() < attempts:
                        raise OSError("the executor broke")
                    return staged

            writer.__class__ = FailingWriter
            return writer

        @classmethod
        def name(cls):
            return "failing"

    spark.dataSource.register(Failing)


def test_two_executors_stage_and_the_driver_commits_once(spark, tmp_path):
    at = dt.datetime(2024, 3, 30, 12, tzinfo=dt.UTC)
    worker = F.udf(lambda: os.getppid(), "int", useArrow=False)
    frame = spark.range(1000, numPartitions=4).select(
        "id",
        F.lit(at).alias("at"),
        F.create_map(F.lit("k"), "id").alias("map"),
        worker().alias("by"),
    )
    with bifolio.Store(tmp_path) as store:
        store.append("other", pa.table({"id": [0]}))
        before = len(store.history())
        for _ in range(2):
            save(frame, tmp_path, token="job 1")
        assert len(store.history()) == before + 1
        rows = store.table("t").read().sort_by("id")
        store.append("other", rows.select(["id"]))
    assert rows["id"].to_pylist() == list(range(1000))
    assert rows.drop_columns("by").slice(7, 1).to_pylist() == [
        {"id": 7, "at": at, "map": [("k", 7)]}
    ]
    assert len(rows["by"].unique()) == 2


def test_a_retried_task_adds_no_duplicates_and_a_failed_job_adds_nothing(spark, tmp_path):
    write = spark.range(100, numPartitions=4).write.format("failing").mode("append")
    register_failing(spark, attempts=1)
    write.save(str(tmp_path), table="t")
    assert ids(tmp_path) == list(range(100))
    assert len(list(tmp_path.glob("data/*.bfo"))) == 5

    register_failing(spark, attempts=99)
    with pytest.raises(Exception, match="the executor broke"):
        write.save(str(tmp_path), table="t")
    assert ids(tmp_path) == list(range(100))
    assert len(list(tmp_path.glob("data/*.bfo"))) > 5


def test_an_overwrite_swaps_its_partitions_or_the_table_or_nothing(spark, tmp_path):
    def days(*ids):
        return spark.range(*ids, numPartitions=2).withColumn("day", F.expr("id div 10"))

    with bifolio.Store(tmp_path) as store:
        store.create_table("t", ["day"])
        store.append("t", pa.table({"id": [1, 11, 21], "day": [0, 1, 2]}))
        save(days(15, 17), tmp_path, "overwrite", partitions='{"day": 1}')
        assert ids(tmp_path) == [1, 15, 16, 21]
        with pytest.raises(Exception, match=r"day \[2\], which wasn't chosen"):
            save(days(19, 21), tmp_path, "overwrite", partitions='{"day": 1}')
        assert ids(tmp_path) == [1, 15, 16, 21]
        itself = spark.read.load(str(tmp_path), "bifolio", table="t")
        with pytest.raises(Exception, match="say which to overwrite"):
            save(days(15, 17), tmp_path, "overwrite")
        save(itself.filter("id > 15"), tmp_path, "overwrite", partitions="{}")
    assert ids(tmp_path) == [16, 21]


def test_a_schema_that_does_not_fit_is_refused_before_any_task(spark, tmp_path):
    save(spark.range(0), tmp_path)
    assert ids(tmp_path) == []
    with pytest.raises(Exception, match='column "id" is Int64'):
        save(spark.sql("SELECT raise_error('a task ran') || 'x' AS id"), tmp_path)


def test_partitions_are_written_and_a_required_column_is_required(spark, tmp_path):
    keys = [None, "", "../x", 'it\'s "q"', "東京"]
    rows = [(key, day) for key in keys for day in (1, 2, 3)]
    with bifolio.Store(tmp_path) as store:
        store.create_table("t", ["key", "day"], required=["key"])
        save(spark.createDataFrame(rows, "key string, day int"), tmp_path)
        assert {tuple(each.values.values()) for each in store.table("t").partitions()} == set(rows)

    def load(**options):
        return spark.read.load(str(tmp_path), "bifolio", table="t", **options)

    chosen = json.dumps({"key": keys[:4], "day": {"first": 3}})
    assert set(load(partitions=chosen).collect()) == {(key, 3) for key in keys[:4]}
    assert load(pushdown=True).filter(F.col("key") == "東京").count() == 3
    with pytest.raises(Exception, match='"key" is required'):
        load(pushdown=True).filter("day = 1").count()


def test_a_null_struct_may_have_a_required_field(spark, tmp_path):
    for name in ["x", "X"]:
        fields = f"named_struct('{name}', id, 'at', timestamp_seconds(id))"
        save(spark.sql(f"SELECT if(id = 0, NULL, {fields}) AS p FROM range(0, 2, 1, 1)"), tmp_path)
    second = dt.datetime(1970, 1, 1, 0, 0, 1, tzinfo=dt.UTC)
    stored = bifolio.Store(tmp_path).table("t").read()
    assert stored["p"].to_pylist() == [None, {"x": 1, "at": second}] * 2
