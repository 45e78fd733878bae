"""Spark's reads, on a cluster, against the same rows in memory."""

import os
from functools import reduce

import cluster
import pyarrow as pa
import pytest
from awkward import ODD_NAME, ROWS, TABLE
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

import bifolio

# Each keeps rows that lie close together.
SELECTIVE = [
    "id BETWEEN 100 AND 120 AND word LIKE '%1'",
    "big > 18446744073709551600",
    "rising > 4990",
    "price <= 0.25",
    "view IN ('w001', 'w002')",
    "kind LIKE 'w003%'",
    "oslo < TIMESTAMP '2024-03-30 02:00:00+01:00'",
    "naive <= TIMESTAMP_NTZ '2024-03-30 00:10:00'",
    "user.`a.b` < 30",
    f"`{ODD_NAME}` <=> 3",
]
OTHERS = [
    "f > 0 AND f4 <> 0.1F",
    "f = 0 AND NOT f4 <=> 1.5F",
    "f = double('nan') AND NOT flag",
    "f4 IN (0.1F, float('nan')) AND n NOT IN (1, 7)",
    "user.age IS NULL AND `user.age` > 9000 AND tags IS NOT NULL",
    "day = DATE '2024-04-01' AND nanos < TIMESTAMP '2024-04-01 03:00:00'",
    "id = 1 OR n IS NULL",
]


@pytest.fixture(scope="module")
def memory(spark):
    """PySpark takes neither views nor unsigned integers."""
    kinds = {"big": pa.decimal128(20, 0), "view": pa.string(), "tags": pa.list_(pa.string())}
    kinds |= {"kind": pa.string()}
    schema = pa.schema((field.name, kinds.get(field.name, field.type)) for field in TABLE.schema)
    table = TABLE.cast(schema).drop_columns("naive")
    # It would take times without a zone for the session's.
    naive = F.expr("TIMESTAMP_NTZ '2024-03-30' + make_dt_interval(0, 0, int(id))")
    frame = spark.createDataFrame(table).withColumn("naive", naive)
    return frame.select([f"`{name}`" for name in TABLE.column_names]).localCheckpoint()


@pytest.fixture(params=["file", "table"])
def load(request, spark, awkward_folder):
    place = {"path": str(awkward_folder / "t.bfo")}
    if request.param == "table":
        place = {"path": str(awkward_folder / "store"), "table": "t"}
    return lambda format="bifolio", **options: spark.read.load(format=format, **place, **options)


def test_a_read_is_split_into_tasks_and_gives_every_value(load, memory):
    frame = load(split_bytes=400_000)
    assert frame.dtypes == memory.dtypes
    digest = F.sum(F.xxhash64(*(f"`{name}`" for name in frame.columns)).cast("decimal(38)"))
    tasks = F.size(F.collect_set("task"))
    found = (
        frame.withColumn("task", F.spark_partition_id()).agg(F.count("*"), digest, tasks).first()
    )
    assert tuple(found[:2]) == (ROWS, memory.agg(digest).first()[0])
    assert found[2] >= 5


def test_pushed_filters_give_what_they_do_in_memory(load, memory):
    conditions = SELECTIVE + OTHERS
    ids = [F.sort_array(F.collect_list(F.when(F.expr(test), F.col("id")))) for test in conditions]
    expected = memory.agg(*(each.alias(f"c{at}") for at, each in enumerate(ids))).first()
    parts = (
        load(pushdown=True, schema=memory.schema).filter(test).select(F.lit(at).alias("at"), "id")
        for at, test in enumerate(conditions)
    )
    found = reduce(DataFrame.union, parts).collect()
    for at, test in enumerate(conditions):
        assert sorted(row.id for row in found if row.at == at) == expected[at] != [], test


def test_only_the_columns_and_rows_that_are_needed_are_read(spark, load, tmp_path):
    cluster.register_metered(spark, tmp_path)

    def cost(frame):
        assert frame.count() > 0
        meters = list(tmp_path.iterdir())
        read = sum(int(meter.read_text()) for meter in meters)
        for meter in meters:
            meter.unlink()
        return read

    whole = cost(load("metered"))
    assert whole > 100 * ROWS * 0.8
    assert cost(load("metered", columns="id, price")) < whole / 10
    assert cost(load("metered", filter="id < 100 OR id = 200")) < whole / 5
    # Were one of these not pushed, it alone would cost the whole.
    parts = (load("metered", pushdown=True).filter(test) for test in SELECTIVE)
    assert cost(reduce(DataFrame.union, parts)) < whole


def test_a_frame_can_be_queried_again_with_other_filters(load):
    """Spark would apply pushed filters to the later scans too, so that is not the default."""
    frame = load(columns="id")
    assert frame.filter("id = 1").union(frame.filter("id = 2")).count() == 2
    assert frame.count() == ROWS


def test_spark_still_keeps_pushed_filters_with_the_frame(load):
    """When a release of Spark fails this, pushdown can become the default."""
    frame = load(columns="id", pushdown=True)
    assert frame.filter("id = 1").count() == 1
    assert frame.count() < ROWS


def test_a_folder_reads_as_the_union_of_its_files(spark, tmp_path):
    (tmp_path / "a b#").mkdir()
    files = {
        "a b#/one.bfo": {"id": pa.array([1], pa.uint8()), "user": [{"name": "ann"}]},
        "two.bfo": {"user": [{"age": 3}], "id": [2], "at": pa.array([1], pa.timestamp("ns"))},
        "three.bfo": {"id": pa.array([], pa.int8())},
        "_unfinished.bfo": {"id": [4]},
    }
    for name, columns in files.items():
        bifolio.write(pa.table(columns), tmp_path / name)
    (tmp_path / "notes.txt").touch()
    read = spark.read.format("bifolio").option("pushdown", True)
    rows = read.option("columns", '["user", "id"]').load(f"file://{tmp_path}").filter("id > 0")
    assert [row.asDict(True) for row in rows.orderBy("id").collect()] == [
        {"user": {"name": "ann", "age": None}, "id": 1},
        {"user": {"name": None, "age": 3}, "id": 2},
    ]
    paths = [os.fspath(tmp_path / name) for name in list(files)[:2]]
    nanos = spark.read.format("bifolio").schema("at long").load(paths)
    assert [row.at for row in nanos.collect()] == [None, 1]
