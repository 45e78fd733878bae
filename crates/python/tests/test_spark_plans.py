"""The data source's plans and refusals, which need no cluster."""

import pickle
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql.datasource import GreaterThan, LessThanOrEqual
from pyspark.sql.types import FloatType, StructType

import bifolio
import bifolio.spark


def data_source(path, **options):
    return bifolio.spark._DataSource({"path": str(path), **options})


def tasks(source, schema=None, filters=()):
    """What each task reads, done as Spark would do it."""
    reader = source.reader(schema or source.schema())
    reader.pushFilters(list(filters))
    reader, partitions = pickle.loads(pickle.dumps((reader, reader.partitions())))
    return [
        [row for batch in reader.read(each) for row in batch.to_pylist()] for each in partitions
    ]


def test_a_hidden_folder_is_not_entered(tmp_path):
    bifolio.write(pa.table({"id": [1]}), tmp_path / "a.bfo")
    with bifolio.Store(tmp_path / "_checkpoints") as store:
        store.append("seen", pa.table({"id": [2]}))
        store.flush()
    (tmp_path / ".snapshot").symlink_to(".")
    assert tasks(data_source(tmp_path)) == [[{"id": 1}]]


def test_hive_folders_are_columns_that_filters_skip_files_by(tmp_path):
    for folder, total in [("year=2023/month=09", 5), ("year=2024/month=10", 7)]:
        (tmp_path / folder).mkdir(parents=True)
        bifolio.write(pa.table({"total": [total]}), tmp_path / folder / "a.bfo")
    source = data_source(tmp_path, pushdown="true", split_bytes="1")
    assert source.schema().simpleString() == "struct<total:bigint,year:bigint,month:string>"
    late = [[{"total": 7, "year": 2024, "month": "10"}]]
    assert tasks(source, filters=[GreaterThan(("year",), 2023)]) == late
    by_option = data_source(tmp_path, filter="month = '10'", split_bytes="1", pushdown="true")
    assert tasks(by_option) == late


def test_large_files_are_split_and_small_ones_share_a_task(file, table, path):
    parts = tasks(data_source(path, split_bytes=str(file.size // 5 + 1)))
    assert [len(part) for part in parts] == [1000] * 5
    assert [row for part in parts for row in part] == table.to_pylist()
    path.unlink()
    for number in range(40):
        bifolio.write(table.slice(number, 1), path.with_name(f"{number:02}.bfo"))
    assert [len(part) for part in tasks(data_source(path.parent))] == [32, 8]


def test_a_file_that_is_replaced_during_a_job_fails_it(file, table, path):
    source = data_source(path)
    reader = source.reader(source.schema())
    (partition,) = reader.partitions()
    bifolio.write(table.slice(1), path)
    with pytest.raises(bifolio.StorageError, match="replaced"):
        next(reader.read(partition))


def test_types_that_spark_lacks_become_ones_that_hold_their_values(path):
    columns = {
        "half": pa.array([1.5]).cast(pa.float16()),
        "big": pa.array([[2**64 - 1, 0]], pa.list_(pa.uint64(), 2)),
        "uuid": pa.array([b"0123456789abcdef"], pa.uuid()),
        "entries": pa.array(["a"], pa.string_view()).dictionary_encode(),
        "map": pa.array([[(1, b"x")]], pa.map_(pa.uint8(), pa.binary_view())),
    }
    bifolio.write(pa.table(columns), path)
    kinds = [field.dataType.simpleString() for field in data_source(path).schema()]
    assert kinds == ["float", "array<decimal(20,0)>", "binary", "string", "map<smallint,binary>"]
    ((row,),) = tasks(data_source(path))
    assert list(row.values()) == [1.5, [2**64 - 1, 0], b"0123456789abcdef", "a", [(1, b"x")]]


def test_no_filter_is_pushed_on_a_column_that_spark_sees_in_another_type(path):
    bifolio.write(pa.table({"x": [0.5 + 1e-12, 9.0]}), path)
    source = data_source(path, pushdown="true")
    assert tasks(source, filters=[GreaterThan(("x",), 1.0)]) == [[{"x": 9.0}]]
    narrow = StructType().add("x", FloatType())
    assert {"x": 0.5} in tasks(source, narrow, [LessThanOrEqual(("x",), 0.5)])[0]


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ([{"x": [1]}], {"colums": "x"}, "no option 'colums'"),
        ([{"x": [1]}], {"columns": "y"}, "no column 'y'"),
        ([{"x": [1]}], {"columns": "x,x"}, "names a column twice"),
        ([{"x": [1]}], {"split_bytes": "0"}, "split_bytes can't be '0'"),
        ([{"x": [1]}], {"pushdown": "yes"}, "true or false"),
        ([{"x": [1]}], {"token": "job"}, "is for a write"),
        ([{"x": [1]}], {"version": "1"}, "is for a store"),
        ([{"x": [1]}], {"partitions": "[1]"}, "JSON object"),
        ([{"x": [1]}], {"partitions": '{"x": {"from": 1}}'}, "from"),
        ([{"x": [1]}], {"filter": "x >"}, "not valid SQL"),
        ([{"x": [1]}, {"x": ["a"]}], {}, "'x' is int64 in one file and string in another"),
        ([{"x": [[Decimal("0.1")]]}, {"x": [[0.5]]}], {}, "in one file and list"),
        ([{"x": [2**60 + 1]}, {"x": [0.5]}], {}, "'x' doesn't fit"),
        ([{"x": pa.array([1], pa.timestamp("ns"))}], {}, "'x' doesn't fit"),
        ([{"x": [Decimal(10**50)]}], {}, "no type for column 'x'"),
        ([], {}, "no .bfo files"),
    ],
)
def test_bad_reads_name_the_cause(tmp_path, files, options, message):
    for number, columns in enumerate(files):
        bifolio.write(pa.table(columns), tmp_path / f"{number}.bfo")
    with pytest.raises(bifolio.Error, match=message):
        tasks(data_source(tmp_path, **options))


def test_a_store_is_not_taken_for_a_folder_of_files(awkward_folder):
    with pytest.raises(bifolio.InvalidInputError, match="holds a store"):
        data_source(awkward_folder).schema()
    with pytest.raises(bifolio.InvalidInputError, match="name a table"):
        data_source(awkward_folder).writer(StructType(), False)


@pytest.mark.parametrize(
    ("overwrite", "options", "message"),
    [
        (True, {"filter": "day = 1"}, "filter is for a read"),
        (True, {"token": "job"}, "token is for mode"),
        (False, {"partitions": '{"day": 1}'}, "partitions is for mode"),
        (True, {"partitions": '{"day": 1, "dya": 1}'}, "dya"),
        (True, {}, "say which to overwrite"),
        (True, {"partitions": "{}"}, '"day" is required'),
    ],
)
def test_bad_writes_are_refused_before_any_task(tmp_path, overwrite, options, message):
    with bifolio.Store(tmp_path) as store:
        store.create_table("t", ["day"], ["day"])
        store.append("t", pa.table({"day": [1]}))
    with pytest.raises(bifolio.InvalidInputError, match=message):
        data_source(tmp_path, table="t", **options).writer(
            StructType().add("day", "long"), overwrite
        )


@pytest.mark.parametrize("scheme", ["file:", "file://"])
def test_a_path_may_be_spelled_as_spark_spells_it(file, path, scheme):
    assert data_source(f"{scheme}{path}").schema().names == file.schema.names


def test_a_prefix_of_a_bucket_is_a_folder(table, s3):
    names = ["spark/a.bfo", "spark/é %41/b.bfo", "spark-other/c.bfo"]
    for number, name in enumerate(names):
        bifolio.write(table.slice(number, 1), f"s3://bifolio/{name}", storage_options=s3)
    options = {f"storage.{key}": str(value) for key, value in s3.items()}
    for url, ids in [("spark", [0, 1]), ("spark/", [0, 1]), ("spark/a.bfo", [0])]:
        (rows,) = tasks(data_source(f"s3://bifolio/{url}", **options))
        assert [row["id"] for row in rows] == ids


def test_a_tables_tasks_have_each_row_once_and_skip_the_files_ruled_out(tmp_path, table):
    with bifolio.Store(tmp_path) as store:
        version = store.commit(store.stage("t", table.slice(at, 2000)) for at in (0, 2000))
        store.append("t", table.slice(4000))
        options = {"table": "t", "columns": "id", "split_bytes": str(store.table("t").size // 4)}
        parts = tasks(data_source(tmp_path, **options))
        assert len(parts) >= 4
        assert [row["id"] for part in parts for row in part] == list(range(5000))
        assert sum(map(len, tasks(data_source(tmp_path, **options, version=str(version))))) == 4000
    assert tasks(data_source(tmp_path, **options, filter="id < 0")) == [[]]
