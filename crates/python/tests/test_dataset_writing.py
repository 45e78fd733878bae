"""Writing folders of shards."""

import awkward
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bifolio


def numbered(start, stop):
    return pa.table({"id": range(start, stop)})


def shards(folder):
    return sorted(folder.rglob("*.bfo"))


def test_shards_have_the_given_rows_and_keep_their_order(tmp_path, table):
    bifolio.write_dataset(table.to_reader(333), tmp_path, file_rows=400)
    assert [len(bifolio.open(shard)) for shard in shards(tmp_path)] == [400] * 12 + [200]
    assert bifolio.dataset(tmp_path).read().equals(table, check_metadata=True)


@pytest.mark.parametrize("bits", [8, 62])
def test_shards_have_about_the_given_bytes(tmp_path, bits):
    noise = pa.table({"n": np.random.default_rng(0).integers(1 << bits, size=8_000_000 // bits)})
    bifolio.write_dataset(noise, tmp_path, file_bytes=100_000)
    sizes = [shard.stat().st_size for shard in shards(tmp_path)]
    assert len(sizes) >= 9 and all(90_000 <= size <= 110_000 for size in sizes[:-1]), sizes
    assert bifolio.dataset(tmp_path).read() == noise


def test_every_type_comes_back(tmp_path):
    bifolio.write(awkward.TABLE, tmp_path / "whole.bfo")
    bifolio.write_dataset(awkward.TABLE, tmp_path / "shards", file_rows=len(awkward.TABLE) // 3)
    whole = bifolio.open(tmp_path / "whole.bfo")
    data = bifolio.dataset(tmp_path / "shards")
    rows = [len(whole) - 1, 0, len(whole) // 2, 0]
    assert data.schema == whole.schema
    assert repr(data.take(rows).to_pylist()) == repr(whole.take(rows).to_pylist())


@pytest.mark.parametrize(
    "values",
    [
        ["../up", "a/b", "", " ", ".", "..", "_x", "a=b", "100%", "*", "é\n\0", "x" * 5000, None],
        ["__HIVE_DEFAULT_PARTITION__", None, "007", "7"],
        ["1", "2"],
        [1.0, 2.5, float("inf"), None],
        [b"\xff", b"/", b""],
        [True, False, None],
        pa.array([0, 10**18], pa.timestamp("ns", "Europe/Paris")),
        pa.array(["x", "y"]).dictionary_encode(),
    ],
)
def test_any_partition_value_stays_inside_the_folder_and_comes_back(tmp_path, values):
    table = pa.table({"id": range(len(values)), "a/key": values})
    bifolio.write_dataset(table, tmp_path / "out", partition_by=["a/key"])
    assert {shard.parent.parent for shard in shards(tmp_path)} == {tmp_path / "out"}
    back = bifolio.dataset(tmp_path / "out").read()
    assert back.schema == table.schema
    assert sorted(back.to_pylist(), key=lambda row: row["id"]) == table.to_pylist()
    for row, value in enumerate(table["a/key"]):
        if value.is_valid:
            found = bifolio.dataset(tmp_path / "out").read(filter=[("a/key", "==", value.as_py())])
            assert found["id"].to_pylist() == [row]


def test_many_partitions_in_little_memory_each_get_one_shard(tmp_path):
    rows = np.arange(600_000)
    table = pa.table({"id": rows, "key": rows * 7 % 300})
    bifolio.write_dataset(
        table.to_reader(20_000), tmp_path, partition_by=["key"], memory_budget=4 << 20
    )
    assert len(shards(tmp_path)) == 300
    data = bifolio.dataset(tmp_path)
    assert data.read(filter="key = 7")["id"].to_pylist() == list(range(1, 600_000, 300))
    assert data.read().sort_by("id") == table


def test_the_modes(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    bifolio.write_dataset(numbered(0, 12), tmp_path, file_rows=1)
    with pytest.raises(FileExistsError, match="append"):
        bifolio.write_dataset(numbered(12, 14), tmp_path)
    bifolio.write_dataset(numbered(12, 14), tmp_path, mode="append")
    with pytest.raises(bifolio.InvalidInputError, match='"id"'):
        bifolio.write_dataset(pa.table({"id": ["text"]}), tmp_path, mode="append")
    assert bifolio.dataset(tmp_path).read() == numbered(0, 14)
    bifolio.write_dataset(bifolio.dataset(tmp_path), tmp_path, file_rows=7, mode="overwrite")
    assert (len(shards(tmp_path)), bifolio.dataset(tmp_path).read()) == (2, numbered(0, 14))
    bifolio.write_dataset(numbered(0, 1).slice(1), tmp_path, mode="overwrite")
    assert bifolio.dataset(tmp_path).read() == numbered(0, 1).slice(1)
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_an_overwrite_deletes_nothing_outside_its_folder(tmp_path):
    bifolio.write_dataset(numbered(0, 5), tmp_path / "other")
    out = tmp_path / "out"
    out.mkdir()
    (out / "file.bfo").symlink_to(shards(tmp_path / "other")[0])
    (out / "folder").symlink_to(tmp_path / "other")
    with pytest.raises(bifolio.InvalidInputError, match="folder is a link"):
        bifolio.write_dataset(numbered(5, 6), out, mode="overwrite")
    (out / "folder").unlink()
    bifolio.write_dataset(numbered(5, 6), out, mode="overwrite")
    assert bifolio.dataset([tmp_path / "other", out]).read() == numbered(0, 6)


def test_an_append_has_to_suit_every_shard(tmp_path):
    for row in ({"a": 1}, {"b": 1}):
        bifolio.write_dataset([row], tmp_path, mode="append")
    with pytest.raises(bifolio.InvalidInputError, match=r'part-000000.*"a"'):
        bifolio.write_dataset([{"a": "text"}], tmp_path, mode="append")


def test_an_append_has_to_suit_the_shards_together_and_their_folders(tmp_path):
    def append(folder, type):
        bifolio.write_dataset(pa.table({"m": pa.array([1], type)}), folder, mode="append")

    append(tmp_path / "united", pa.int32())
    append(tmp_path / "united", pa.uint32())
    (tmp_path / "hive/m=09").mkdir(parents=True)
    bifolio.write([{"other": 1}], tmp_path / "hive/m=09/a.bfo")
    for folder, type, rows in [("united", pa.float32(), 2), ("hive", pa.int64(), 1)]:
        with pytest.raises(bifolio.InvalidInputError, match='"m"'):
            append(tmp_path / folder, type)
        assert len(bifolio.dataset(tmp_path / folder).read()) == rows


@pytest.mark.parametrize("narrow", [np.float16, np.float32])
def test_a_partition_of_narrow_floats_is_found_beside_doubles(tmp_path, narrow):
    for values in (np.array([0.3, 0.25], narrow), np.array([0.5])):
        bifolio.write_dataset(pa.table({"x": values}), tmp_path, partition_by=["x"], mode="append")
    data = bifolio.dataset(tmp_path)
    assert data.schema.field("x").type == pa.float64()
    widened = float(narrow(0.3))
    assert data.read(filter=f"x = {widened!r}")["x"].to_pylist() == [widened]
    assert (tmp_path / "x=0.25").is_dir()


def test_an_append_keeps_the_order_of_categories(tmp_path):
    def append(*levels):
        frame = pd.DataFrame({"level": pd.Categorical(levels, levels, ordered=True)})
        bifolio.write_dataset(frame, tmp_path, mode="append")

    append("low", "high")
    with pytest.raises(bifolio.InvalidInputError, match="order"):
        append("low", "middle", "high")
    append("low", "high", "extreme")
    assert bifolio.dataset(tmp_path).to_pandas()["level"].max() == "extreme"


def test_an_index_that_only_later_rows_have_is_a_column_with_a_name(tmp_path):
    frame = pd.DataFrame({"x": range(4)})
    for rows in (frame, frame.iloc[[3, 0, 1]]):
        bifolio.write_dataset(rows, tmp_path, mode="append")
    assert list(bifolio.dataset(tmp_path).to_pandas()) == ["x", "__index_level_0__"]


@pytest.mark.parametrize("mode", ["append", "overwrite"])
def test_a_failed_write_shows_only_whole_shards_and_leaves_the_old_ones(tmp_path, mode):
    bifolio.write_dataset(numbered(0, 5), tmp_path)
    before = sorted(tmp_path.iterdir())

    def batches():
        yield numbered(5, 30)
        yield numbered(30, 31)
        assert {len(bifolio.open(shard)) for shard in shards(tmp_path)} <= {5, 10}
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        bifolio.write_dataset(batches(), tmp_path, file_rows=10, mode=mode)
    assert sorted(tmp_path.iterdir()) == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"partition_by": ["absent"]}, "absent"),
        ({"partition_by": ["user"]}, "user"),
        ({"file_rows": 0}, "row"),
        ({"mode": "replace"}, "replace"),
    ],
)
def test_bad_options_are_refused_before_anything_is_made(tmp_path, table, options, cause):
    with pytest.raises(bifolio.Error, match=cause):
        bifolio.write_dataset(table, tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == []
