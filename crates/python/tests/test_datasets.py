"""Many files as one dataset: which files, which columns, and what is read."""

import os
import pickle
import re
import shutil
import subprocess
import sys
from datetime import date

import pandas as pd
import pyarrow as pa
import pytest

import bifolio


def put(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    bifolio.write(pa.table(columns), path)


def ids(data, **query):
    return data.read(["id"], **query)["id"].to_pylist()


def test_a_folder_a_glob_and_a_list_give_their_files_in_a_stable_order(tmp_path):
    for number, name in enumerate(["a/1.bfo", "a/2.bfo", "b.bfo", "c/d/e.bfo"]):
        put(tmp_path / name, id=[number])
    assert ids(bifolio.dataset(tmp_path)) == [0, 1, 2, 3]
    assert ids(bifolio.dataset(tmp_path.as_uri())) == [0, 1, 2, 3]
    assert ids(bifolio.dataset(tmp_path / "*.bfo")) == [2]
    assert ids(bifolio.dataset(tmp_path / "[ac]")) == [0, 1, 3]
    assert ids(bifolio.dataset(tmp_path / "a" / "[!1].bfo")) == [1]
    assert ids(bifolio.dataset(tmp_path / "a" / "[^1].bfo")) == [1]
    with pytest.raises(FileNotFoundError, match="single path component"):
        bifolio.dataset(tmp_path / "**.bfo")
    assert ids(bifolio.dataset(tmp_path / "**" / "?.bfo")) == [0, 1, 2, 3]
    assert ids(bifolio.dataset([tmp_path / "b.bfo", tmp_path / "a"])) == [2, 0, 1]


def test_a_name_with_brackets_is_no_glob(tmp_path):
    put(tmp_path / "run [1]" / "a.bfo", id=[1])
    put(tmp_path / "run 1" / "a.bfo", id=[2])
    assert ids(bifolio.dataset(tmp_path / "run [1]")) == [1]
    assert ids(bifolio.dataset(tmp_path / "run [1]" / "*.bfo")) == [1]


def test_hidden_and_temporary_files_are_skipped(tmp_path, table):
    put(tmp_path / "a.bfo", id=[1])
    for name in [".b.bfo", "_c.bfo", "_temporary/d.bfo", ".trash/e.bfo", "f.bfo.tmp"]:
        put(tmp_path / name, id=[2])
    (tmp_path / "README.md").write_text("not data")
    with bifolio.FileWriter(tmp_path / "unfinished.bfo", table.schema) as writer:
        writer.write(table)
        assert ids(bifolio.dataset(tmp_path)) == [1]


def test_what_is_no_dataset_is_refused(tmp_path):
    for source in [tmp_path, tmp_path / "absent", tmp_path / "*.bfo"]:
        with pytest.raises(bifolio.NotFoundError, match=re.escape(str(source))):
            len(bifolio.dataset(source))
    with pytest.raises(bifolio.Error, match="dataset"):
        bifolio.open(tmp_path)
    with bifolio.Store(tmp_path / "store") as store:
        store.append("t", pa.table({"id": [1]}))
    for source in ["store", "store/*", "*/*/*.bfo", "**/*.bfo"]:
        with pytest.raises(bifolio.InvalidInputError, match="holds a store"):
            bifolio.dataset(tmp_path / source)
    bifolio.write_dataset([{"id": 2}], tmp_path / "shards")
    assert len(bifolio.dataset(tmp_path / "sh*")) == 1


@pytest.mark.parametrize("first_row", [0, 1])
def test_shards_whose_named_ranges_overlap_are_refused(tmp_path, first_row):
    frame = pd.DataFrame({"value": [1, 2, 3]}, index=pd.RangeIndex(10, 13, name="id"))
    bifolio.write(pa.Table.from_pandas(frame), tmp_path / "a.bfo")
    bifolio.write(pa.Table.from_pandas(frame.iloc[first_row:]), tmp_path / "b.bfo")
    with pytest.raises(bifolio.InvalidInputError, match='index "id"'):
        bifolio.dataset(tmp_path).read()


def test_hive_folders_become_typed_columns_and_prune(tmp_path):
    put(tmp_path / "year=2023/day=2023-05-01/zip=007/a.bfo", id=[1])
    put(tmp_path / "year=2024/day=2024-05-01/zip=a%2Fb/a.bfo", id=[2])
    put(tmp_path / "year=__HIVE_DEFAULT_PARTITION__/day=2025-05-01/zip=12/a.bfo", id=[3])
    assert bifolio.dataset(tmp_path).read().to_pydict() == {
        "id": [1, 2, 3],
        "year": [2023, 2024, None],
        "day": [date(year, 5, 1) for year in (2023, 2024, 2025)],
        "zip": ["007", "a/b", "12"],
    }
    for condition, expected in {
        "year > 2023": [2],
        "year IS NULL": [3],
        "zip = '007' AND id > 0": [1],
        "day < DATE '2024-01-01'": [1],
    }.items():
        data = bifolio.dataset(tmp_path)
        assert ids(data, filter=condition) == expected
        assert data.io_stats().files == 1, condition
    assert ids(bifolio.dataset(tmp_path), filter="year = 2023 OR id = 3") == [1, 3]


def test_a_row_that_contradicts_its_folder_does_not_pass_for_that_value(tmp_path):
    put(tmp_path / "year=1/a.bfo", id=[1, 2], year=[1, 2])
    assert ids(bifolio.dataset(tmp_path), filter="year = 1") == [1]


def test_schemas_that_differ_are_united(tmp_path):
    put(tmp_path / "a.bfo", id=pa.array([1], pa.int32()), user=[{"age": 30}])
    put(tmp_path / "b.bfo", score=[0.5], id=[1 << 40], user=[{"name": "Ada"}])
    data = bifolio.dataset(tmp_path)
    rows = [
        {"id": 1, "user": {"age": 30, "name": None}, "score": None},
        {"id": 1 << 40, "user": {"age": None, "name": "Ada"}, "score": 0.5},
    ]
    assert data.read().to_pylist() == rows
    assert data.take([1, 0]).to_pylist() == rows[::-1]
    assert ids(data, filter="score IS NULL") == [1]
    assert ids(data, filter="id > 4000000000") == [1 << 40]


def test_schemas_that_conflict_are_refused_with_both_files(tmp_path):
    put(tmp_path / "a.bfo", other=[1])
    put(tmp_path / "b.bfo", id=[1])
    put(tmp_path / "c.bfo", id=["one"])
    with pytest.raises(bifolio.InvalidInputError, match=r'b\.bfo and .*c\.bfo .*"id"'):
        bifolio.dataset(tmp_path).read()


@pytest.mark.parametrize("place", [20, -10])
def test_a_damaged_shard_is_named(tmp_path, table, place):
    bifolio.write_dataset(table, tmp_path, file_rows=2000)
    shard = sorted(tmp_path.iterdir())[1]
    data = bytearray(shard.read_bytes())
    data[place] ^= 1
    shard.write_bytes(data)
    with pytest.raises(bifolio.CorruptionError, match=shard.name):
        bifolio.dataset(tmp_path).read()


def test_a_shard_that_has_changed_is_not_read_as_the_old_one(tmp_path):
    put(tmp_path / "a.bfo", id=[1, 2])
    put(tmp_path / "b.bfo", id=[3])
    data = bifolio.dataset(tmp_path)
    assert len(data) == 3
    sent = pickle.dumps(data)
    put(tmp_path / "a.bfo", id=[7, 8, 9])
    with pytest.raises(bifolio.Error, match=r"a\.bfo"):
        pickle.loads(sent).take([1, 2])


def test_files_are_opened_only_when_they_are_needed(tmp_path, table):
    bifolio.write_dataset(table, tmp_path, file_rows=100)
    data = bifolio.dataset(tmp_path)
    assert (data.num_files, data.io_stats().files) == (50, 0)
    assert len(data) == 5000
    copy = pickle.loads(pickle.dumps(data))
    assert copy.take([4999, 0]) == table.take([4999, 0])
    assert copy.io_stats().files == 2


def test_ten_thousand_shards_need_few_descriptors(tmp_path):
    for number in range(10):
        put(tmp_path / f"0-{number}.bfo", id=[number])
        for copy in range(1, 1000):
            shutil.copy(tmp_path / f"0-{number}.bfo", tmp_path / f"{copy}-{number}.bfo")
    program = """if True:
        import resource, sys
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
        import bifolio
        data = bifolio.dataset(sys.argv[1])
        assert data.read()["id"].to_pylist() == list(range(10)) * 1000
        rows = range(9999, 0, -7)
        assert data.take(rows)["id"].to_pylist() == [row % 10 for row in rows]
    """
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)


def test_one_partition_of_a_thousand_shards_takes_only_its_files(bucket):
    table = pa.table({"id": range(1000), "day": [row % 250 for row in range(1000)]})
    url = "s3://bucket/sales"
    bifolio.write_dataset(
        table, url, partition_by=["day"], file_rows=1, storage_options=bucket.options
    )
    bucket.requests.clear()
    data = bifolio.dataset(url, storage_options=bucket.options)
    assert data.num_files == 1000
    assert ids(data, filter="day = 7") == [7, 257, 507, 757]
    asked = [request.key for request in bucket.requests if request.key.endswith(".bfo")]
    assert [os.path.dirname(key) for key in asked] == ["sales/day=7"] * 4
    assert len(bucket.requests) <= 4 + 3


def test_the_s3_server_is_asked_for_one_partition_of_a_thousand_shards(s3):
    table = pa.table({"id": range(1000), "city": [f"a/b {row % 250}" for row in range(1000)]})
    url = "s3://bifolio/thousand"
    bifolio.write_dataset(
        table, url, partition_by=["city"], file_rows=1, mode="overwrite", storage_options=s3
    )
    data = bifolio.dataset(url, storage_options=s3)
    assert data.num_files == 1000
    assert ids(data, filter="city = 'a/b 7'") == [7, 257, 507, 757]
    assert (data.io_stats().files, data.io_stats().requests) == (4, 4)
    assert len(bifolio.dataset(f"{url}/city=*7/*.bfo", storage_options=s3)) == 100
