"""Editing, versioning and repairing a store's tables."""

import os
import pickle
import random
import subprocess
import sys
import time

import editor
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import bifolio


@pytest.fixture
def store(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"id": [1, 2, 3], "text": ["a", "bb", "ccc"]}))
        yield store


def rows(store, **options):
    return store.table("t", **options).read().sort_by("id").to_pydict()


def edit_all_ways(store):
    store.append("t", pa.table({"id": range(1000), "label": [0] * 1000}))
    store.create_index("t", "id")
    store.tag("t", "v1")
    assert store.delete("t", "id >= 4") == 996
    assert store.update("t", {"label": 3}, where=[("id", "in", [1, 2])]) == 2
    assert store.upsert("t", [{"id": 3, "label": 9}, {"id": 7, "label": 7}], on="id") == 2
    store.add_columns("t", lambda batch: {"twice": pc.multiply(batch["id"], 2)}, reads=["id"])
    store.rename_columns("t", {"label": "class"})
    expected = {"id": [0, 1, 2, 3, 7], "class": [0, 3, 3, 9, 7], "twice": [0, 2, 4, 6, 14]}
    assert rows(store) == expected
    store.compact("t"), store.vacuum(0)
    assert rows(store) == expected
    store.drop_columns("t", ["twice"])
    store.restore("t", "v1")
    assert rows(store) == {"id": list(range(1000)), "label": [0] * 1000}
    store.drop_table("t")
    assert store.tables() == [] and store.verify() == []


def test_a_table_is_edited_in_a_folder(tmp_path):
    edit_all_ways(bifolio.Store(tmp_path))


def test_a_table_is_edited_in_a_bucket(s3):
    edit_all_ways(bifolio.Store("s3://bifolio/edited", storage_options=s3))
    assert bifolio.repair("s3://bifolio/edited", dry_run=False, storage_options=s3) == []


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        (pa.array([1], pa.int8()), 3, 3),
        (pa.array([1], pa.float32()), 0.1, pytest.approx(0.1)),
        (pa.array([[1, 2]], pa.list_(pa.float32(), 2)), [0.5, 3], [0.5, 3]),
        (pa.array(["a"]).dictionary_encode(), "new", "new"),
        (pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())), {"j": 2}, [("j", 2)]),
        (pa.array([{"x": 1}]), {"x": 2}, {"x": 2}),
        (pa.array([{"x": 1}], pa.struct({"x": pa.float32()})), {"x": 0.25}, {"x": 0.25}),
        (pa.array([0], pa.timestamp("ns")), pd.Timestamp(123456789), pd.Timestamp(123456789)),
        (pa.array([0], pa.duration("ns")), pd.Timedelta(1001), pd.Timedelta(1001)),
        (pa.array(["a"]), None, None),
        (pa.array([None]), "first", "first"),
        (pa.array([1]), pa.scalar(2, pa.int8()), 2),
    ],
)
def test_an_update_takes_python_values_for_any_column(tmp_path, column, value, expected):
    store = bifolio.Store(tmp_path)
    store.append("t", pa.table({"id": [1], "value": column}))
    store.update("t", {"value": value}, where="id = 1")
    found = store.table("t").read()["value"]
    assert found.to_pylist() == [expected]
    assert found.type == column.type or column.type == pa.null()


@pytest.mark.parametrize(
    ("column", "value"),
    [
        (pa.array([{"a": 1, "b": 2}]), {"a": 5, "typo": 3}),
        (pa.array([[1]], pa.list_(pa.float32())), [1e300]),
        (pa.array([[1]]), [0.5]),
        (pa.array([0], pa.timestamp("us")), pd.Timestamp(123456789)),
    ],
)
def test_an_update_changes_no_value_to_make_it_fit(tmp_path, column, value):
    store = bifolio.Store(tmp_path)
    store.append("t", pa.table({"id": [1], "value": column}))
    with pytest.raises(bifolio.InvalidInputError, match="value"):
        store.update("t", {"value": value}, where="id = 1")


def test_edits_keep_ordered_categories(tmp_path):
    store = bifolio.Store(tmp_path)
    levels = pd.CategoricalDtype(["lo", "mid", "hi"], ordered=True)
    frame = pd.DataFrame({"id": [1, 2], "level": pd.Series(["lo", "hi"], dtype=levels)})
    store.append("t", frame)
    store.upsert("t", frame[["id"]].iloc[[1, 0]], on="id")
    pd.testing.assert_frame_equal(store.table("t").to_pandas(), frame)
    store.update("t", {"level": "mid"}, where="id = 2")
    with pytest.raises(bifolio.InvalidInputError, match="none of its ordered categories"):
        store.update("t", {"level": "top"}, where="id = 2")
    store.upsert("t", [{"id": 1}, {"id": 3}], on="id")
    found = store.table("t").to_pandas().sort_values("id")["level"]
    assert found.dtype == levels and found.cat.codes.tolist() == [0, 1, -1]


def test_an_upsert_keeps_values_of_more_categories_than_one_batch_can_have(tmp_path):
    store = bifolio.Store(tmp_path)
    for ids in (range(100), range(100, 200)):
        store.append("t", pd.DataFrame({"id": ids, "name": pd.Categorical(map(str, ids))}))
    store.upsert("t", pa.table({"id": range(200), "seen": [True] * 200}), on="id")
    found = store.table("t").read(["id", "name"]).to_pydict()
    assert found["name"] == list(map(str, found["id"])) and len(found["id"]) == 200


def test_mistakes_are_named_and_change_nothing(store):
    before = rows(store)
    for cause, edit in {
        '"id"': lambda: store.update("t", {"id": 0.5}, where="id = 1"),
        '"text"': lambda: store.update("t", {"text": 5}, where="id = 1"),
        "at least one": lambda: store.update("t", {}, where="id = 1"),
        "filter": lambda: store.delete("t", None),
        "must be a dict": lambda: store.rename_columns("t", ["id"]),
        "callable": lambda: store.add_columns("t", "id + 1"),
        "1 rows for 3": lambda: store.add_columns("t", lambda _: {"x": [1]}),
        "unite": lambda: store.replace("t", pa.table(before), {}, schema="other"),
        "if_unchanged": lambda: store.replace("t", pa.table(before), {}, if_unchanged=3),
    }.items():
        with pytest.raises(bifolio.InvalidInputError, match=cause):
            edit()
    with pytest.raises(ZeroDivisionError):
        store.add_columns("t", lambda _: 1 / 0)
    assert rows(store) == before


@pytest.mark.parametrize("wrap", [dict, pa.table, pa.record_batch, pd.DataFrame])
def test_a_function_may_give_its_columns_in_any_form(store, wrap):
    store.add_columns("t", lambda batch: wrap({"n": [len(it.as_py()) for it in batch["text"]]}))
    assert rows(store)["n"] == [1, 2, 3]


def test_the_version_of_a_snapshot_gives_its_very_rows(store):
    snapshot = store.table("t")
    assert snapshot.version == store.history()[-1].version
    store.append("t", pa.table({"id": [4]}))
    store.delete("t", "id = 1")
    version = snapshot.version
    for same in [version, version.exact, pickle.loads(pickle.dumps(version))]:
        assert store.table("t", version=same).read() == snapshot.read()
    store.restore("t", version)
    assert store.table("t").read() == snapshot.read()


def test_a_read_modify_write_drops_no_append(store):
    snapshot = store.table("t")
    store.append("t", pa.table({"id": [4]}))
    texts = pa.table({"id": ["one"]})
    with pytest.raises(bifolio.ConflictError):
        store.replace("t", texts, {}, schema="new", if_unchanged=snapshot)
    store.replace("t", texts, {}, schema="new", if_unchanged=store.table("t"))
    assert store.table("t").read() == texts


def test_what_pandas_knows_of_a_column_follows_its_name(tmp_path):
    store = bifolio.Store(tmp_path)
    counts = pd.array([1, None], "Int64")
    frame = pd.DataFrame({"count": counts, "gone": counts}, index=pd.Index(["x", "y"], name="key"))
    store.append("t", frame)
    store.rename_columns("t", {"count": "n", "key": "name"})
    store.drop_columns("t", "gone")
    store.add_columns("t", lambda _: {"gone": [0.5, 1.5]})
    expected = frame.rename(columns={"count": "n"}).rename_axis("name").assign(gone=[0.5, 1.5])
    pd.testing.assert_frame_equal(store.table("t").to_pandas(), expected, check_column_type=False)


def test_an_edited_table_is_read_by_every_engine(store):
    duckdb = pytest.importorskip("duckdb")
    store.add_columns("t", lambda batch: {"size": pc.utf8_length(batch["text"])})
    store.rename_columns("t", {"text": "word"})
    store.delete("t", "id = 2")
    table = pickle.loads(pickle.dumps(store.table("t")))
    query = duckdb.from_arrow(table.to_dataset()).filter("size > 1 AND id > 1").select("word")
    assert query.fetchall() == [("ccc",)]
    assert table[1] == {"id": 3, "word": "ccc", "size": 3}
    assert [list(batch["id"]) for batch in table.loader(5)] == [[1, 3]]


def test_a_repair_is_a_dry_run_unless_told(store, tmp_path):
    store.close()
    (file,) = tmp_path.glob("data/*")
    file.write_bytes(b"damage")
    (found,) = bifolio.repair(tmp_path)
    assert (found.object, found.table, found.lost_rows) == (f"data/{file.name}", "t", 3)
    assert file.exists() and bifolio.repair(tmp_path, dry_run=False) == [found]
    assert bifolio.Store(tmp_path).verify() == []


def test_killing_an_editor_loses_and_doubles_nothing(tmp_path):
    rng, expected, done = random.Random(0), {}, 0
    for _ in range(int(os.environ.get("BIFOLIO_EDIT_KILLS", 10))):
        command = [sys.executable, "-B", editor.__file__, tmp_path, str(done)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            first = process.stdout.readline()
            time.sleep(rng.random() / 10)
            assert process.poll() is None
            process.kill()
            acknowledged = int([first, *process.stdout][-1])
        for step in range(done, acknowledged):
            expected = editor.advanced(expected, step)
        found = bifolio.Store(tmp_path, read_only=True).table("t").read().to_pylist()
        table = {row.pop("id"): {k: v for k, v in row.items() if v is not None} for row in found}
        assert len(table) == len(found)
        # The edit that was under way is there whole or not at all.
        done = acknowledged + (table != expected)
        expected = editor.advanced(expected, acknowledged) if table != expected else expected
        assert table == expected
    assert bifolio.Store(tmp_path).verify() == []


@pytest.mark.parametrize("nothing", [[], (), [[]], [[("id", "=", 1)], []]])
def test_a_condition_without_terms_is_not_taken_for_every_row(tmp_path, nothing):
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"id": [1, 2]}))
        with pytest.raises(bifolio.InvalidInputError, match="no terms"):
            store.delete("t", nothing)
        with pytest.raises(bifolio.InvalidInputError, match="no terms"):
            store.update("t", {"id": 0}, where=nothing)
        assert store.delete("t", "TRUE") == 2


def leveled(id, level, levels):
    return pd.DataFrame({"id": [id], "level": pd.Categorical([level], levels, ordered=True)})


def test_categories_keep_their_order_whichever_rows_come_first(tmp_path):
    levels = ["low", "middle", "high"]
    with bifolio.Store(tmp_path) as store:
        store.append("t", leveled(1, "middle", levels))
        store.append("t", leveled(2, "high", ["low", "high"]))
        assert list(store.table("t").take([1, 0]).to_pandas().level.cat.categories) == levels
        store.update("t", {"id": 7}, where="id = 1")
        assert store.table("t").to_pandas().level.max() == "high"
        assert store.update("t", {"id": 0}, where="TRUE") == 2


@pytest.mark.parametrize("is_nested", [False, True])
def test_an_update_takes_rows_that_each_have_some_categories(tmp_path, is_nested):
    def rows(id, levels):
        column = pa.DictionaryArray.from_arrays([0], levels, ordered=True)
        column = pa.StructArray.from_arrays([column], ["x"]) if is_nested else column
        return pa.table({"id": [id], "level": column, f"only_{id}": [id]})

    with bifolio.Store(tmp_path) as store:
        for id, levels in enumerate([[1.5, 2.5, 3.5], [3.5], [1.5]]):
            store.append("t", rows(id, levels))
        assert store.update("t", {"id": 7}, where="id > 0") == 2
        levels = store.table("t").read(filter="id = 7").flatten().column(1)
    assert sorted(levels.to_pylist()) == [1.5, 3.5]


def test_an_update_gives_a_widened_category_once(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.append("t", leveled(1, 1, pd.Index([1, 2], dtype="int32")))
        store.append("t", leveled(2, 2.0, [1.0, 2.0]))
        store.update("t", {"level": 2.0}, where="id = 1")
        (column,) = store.table("t").read(filter="id = 1")["level"].chunks
    assert (column.to_pylist(), column.dictionary.to_pylist()) == ([2.0], [1.0, 2.0])


def test_nulls_that_give_way_take_their_categories_along(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.append("t", leveled(1, None, [7, 8]))
        store.append("t", leveled(2, "high", ["low", "high"]))
        store.append("t", leveled(3, None, [9]))
        (column,) = store.table("t").read(filter="id = 2")["level"].chunks
    assert column.dictionary.to_pylist() == ["low", "high"]


def test_a_column_of_nulls_keeps_its_type_for_a_value_that_fits(tmp_path):
    with bifolio.Store(tmp_path) as store:
        blanks = {"count": pd.array([None], "Int32"), "note": [float("nan")]}
        store.append("t", leveled(1, None, ["low", "high"]).assign(**blanks))
        before = store.table("t").schema
        store.update("t", {"level": "high", "count": 1, "note": "text"}, where="TRUE")
        after = store.table("t").read()
    assert after.to_pylist() == [{"id": 1, "level": "high", "count": 1, "note": "text"}]
    assert after.schema.types[:3] == before.types[:3]


def test_an_update_to_a_list_of_nulls(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"items": [[1.5]]}))
        store.update("t", {"items": [None, None]}, where="TRUE")
        assert store.table("t")[0] == {"items": [None, None]}


@pytest.mark.parametrize(
    ("blank", "matches"),
    [
        (pa.array([None], pa.struct({"x": pa.int8()})), 1),
        (pa.array([None], pa.list_(pa.string())), 1),
        (pa.array([None], pa.map_(pa.int8(), pa.int8())), 1),
        (pa.array([[None]]), 2),
        (pa.array([[2]], pa.large_list(pa.int8())), 2),
    ],
)
def test_a_filter_passes_over_nulls_of_another_nested_type(tmp_path, blank, matches):
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"items": blank}))
        store.append("t", pa.table({"items": [[1]]}))
        table = store.table("t")
        assert len(table.read(filter="length(items) = 1")) == matches
        assert len(table.read(filter="array_contains(items, 1)")) == 1


def test_a_replace_leaves_a_column_that_it_lacks_its_categories(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.append("t", leveled(1, "low", ["low", "high"]))
        store.replace("t", pa.table({"id": [2]}), {})
        assert store.update("t", {"level": "high"}, where="id = 2") == 1
        (column,) = store.table("t").read()["level"].chunks
    assert (column.to_pylist(), column.dictionary.to_pylist()) == (["high"], ["low", "high"])


def test_a_replace_with_no_files_keeps_the_categories(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.append("t", leveled(1, "low", ["low", "high"]))
        store.replace_staged("t", [], {})
        assert store.table("t").num_rows == 0
        with pytest.raises(bifolio.InvalidInputError, match="order"):
            store.append("t", leveled(2, "low", ["high", "low"]))


def test_a_new_column_of_a_table_without_rows_has_no_binding_type(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.create_table("t", schema=pa.schema({"id": pa.int64()}))
        store.add_columns("t", lambda rows: pd.DataFrame({"name": [str(id) for id in rows["id"]]}))
        store.append("t", pa.table({"id": [1], "name": ["1"]}))
        assert store.table("t").read().to_pydict() == {"id": [1], "name": ["1"]}


def test_an_upsert_into_no_partition_leaves_no_table(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.set_defaults({"day": "day"})
        with pytest.raises(bifolio.InvalidInputError, match="20240230"):
            store.upsert("t", pa.table({"id": [1], "day": [20240230]}), on="id")
        assert store.tables() == []


def in_zone(zone, *micros):
    return pa.array(micros, pa.timestamp("us", zone))


NO_UUID = pa.array([None], pa.uuid())


@pytest.mark.parametrize(
    ("blank", "values", "condition"),
    [
        (in_zone("Europe/Oslo", None), in_zone("UTC", 0, 2 * 10**15), "c > '2024-03-31 02:30:00'"),
        (in_zone("Etc/UTC", 2 * 10**15), in_zone("UTC", 0), "c > '2024-03-31 02:30:00'"),
        (NO_UUID, [b"a", b"b"], "c = 'a'"),
        (NO_UUID, [b"a", b"b"], "c LIKE 'a%'"),
        (pa.ListArray.from_arrays([None, 1], NO_UUID), [[b"a"], [b"b"]], "array_contains(c, 'a')"),
    ],
)
def test_a_filter_is_not_held_to_the_type_that_gave_way(tmp_path, blank, values, condition):
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"c": values}))
        store.flush()
        store.append("t", pa.table({"c": blank}))
        assert len(store.table("t").read(filter=condition)) == 1


@pytest.mark.parametrize("labels", [[0, 7], [("a", "b"), ("a", "c")]])
def test_new_columns_from_a_frame_leave_the_labels_their_type(tmp_path, labels):
    with bifolio.Store(tmp_path) as store:
        store.append("t", pd.DataFrame({labels[0]: [1, 2]}))
        store.add_columns("t", lambda _: pd.DataFrame({labels[1]: [3, 4]}, index=[9, 5]))
        frame = store.table("t").read().to_pandas()
    pd.testing.assert_frame_equal(
        frame, pd.DataFrame(dict(zip(labels, [[1, 2], [3, 4]], strict=True)))
    )


@pytest.mark.parametrize("earlier", [leveled(1, None, ["low", "high"]), leveled(1, 1.0, [1.0])])
def test_categories_of_an_earlier_type_are_not_added_to_a_read(tmp_path, earlier):
    levels = pd.Index([1, 2], dtype="int32")
    with bifolio.Store(tmp_path) as store:
        store.append("t", earlier)
        store.append("t", leveled(2, 2, levels))
        last = store.table("t").take([1])["level"].chunk(0)
    assert (last.to_pylist(), last.dictionary.to_pylist()) == ([2], [1, 2])


@pytest.mark.parametrize(
    "categories",
    [
        ["low", "high", "top"],
        [b"\xff", b"high", b""],
        [pd.Timedelta(days=days) for days in (3, 1, 2)],
        [pd.Timestamp(year, 1, 1, tz="Asia/Tokyo") for year in (2003, 2001, 2002)],
        [0.1, -2.5, 1e300],
        list(range(5000)),
    ],
    ids=lambda categories: type(categories[0]).__name__,
)
def test_an_update_takes_any_of_the_ordered_categories(tmp_path, categories):
    *own, other = categories
    with bifolio.Store(tmp_path) as store:
        ids = pa.array(range(len(own)))
        ordered = pa.DictionaryArray.from_arrays(ids, own, ordered=True)
        store.append("t", pa.table({"id": ids, "c": ordered}))
        assert store.update("t", {"c": own[1]}, where="id = -1") == 0
        assert store.update("t", {"c": own[1]}, where="id = 0") == 1
        with pytest.raises(bifolio.InvalidInputError, match="doesn't fit"):
            store.update("t", {"c": [1.5]}, where="id = -1")
        with pytest.raises(bifolio.InvalidInputError, match="none of its ordered categories"):
            store.update("t", {"c": other}, where="id = 0")
        (column,) = store.table("t").read(filter="id = 0")["c"].chunks
    assert (column.to_pylist(), column.dictionary.to_pylist()) == ([own[1]], own)


def test_an_update_takes_the_values_of_an_enum(tmp_path):
    enum = pl.Enum(["a", "b"])
    with bifolio.Store(tmp_path) as store:
        store.append("t", pl.DataFrame({"e": pl.Series(["a"], dtype=enum)}))
        store.update("t", {"e": "b"}, where="TRUE")
        with pytest.raises(bifolio.InvalidInputError, match="none of its ordered categories"):
            store.update("t", {"e": "c"}, where="TRUE")
        stored = pl.DataFrame(store.table("t").read())["e"]
    assert (stored.to_list(), stored.dtype) == (["b"], enum)


def test_categories_that_have_lost_their_order_take_any_value(tmp_path):
    with bifolio.Store(tmp_path) as store:
        for name, is_ordered in [("a", True), ("b", False)]:
            store.append("t", pd.DataFrame({"c": pd.Categorical([name], ordered=is_ordered)}))
        store.update("t", {"c": "z"}, where="c = 'a'")
        assert sorted(store.table("t").read()["c"].to_pylist()) == ["b", "z"]


def test_unsigned_keys_reach_all_their_categories(tmp_path):
    def rows(names):
        keys = pa.array([0], pa.uint8())
        return pa.table({"c": pa.DictionaryArray.from_arrays(keys, names, ordered=True)})

    names = list(map(str, range(256)))
    with bifolio.Store(tmp_path) as store:
        store.append("t", rows(names))
        store.append("t", rows(["255"]))
        column = store.table("t").read()["c"]
    assert column.to_pylist() == ["0", "255"]
    assert all(chunk.dictionary.to_pylist() == names for chunk in column.chunks)


@pytest.mark.parametrize("index", [None, pd.Index(["x", "y"], name="key")])
def test_a_new_column_keeps_its_pandas_dtype(tmp_path, index):
    frame = pd.DataFrame({"id": pd.array([1, None], "Int8")}, index)
    numbers = pd.array([2**60 + 1, None], "Int64")
    with bifolio.Store(tmp_path) as store:
        store.append("t", frame)
        store.add_columns("t", lambda _: pd.DataFrame({"n": numbers}))
        pd.testing.assert_frame_equal(store.table("t").to_pandas(), frame.assign(n=numbers))


def test_a_new_column_changes_nothing_of_the_others(tmp_path):
    frame = pd.DataFrame({"id": [1]})
    frame.attrs["unit"] = "m"
    made = pd.DataFrame({"id": pd.array([1], "Int8"), "n": [2]})
    made.attrs["unit"] = "km"
    with bifolio.Store(tmp_path) as store:
        store.append("t", frame)
        store.add_columns("t", lambda _: pa.Table.from_pandas(made).select(["n"]))
        pd.testing.assert_frame_equal(store.table("t").to_pandas(), frame.assign(n=2))
        assert "km" not in str(store.table("t").schema.metadata)


def test_an_update_takes_a_category_that_came_after_the_most_that_are_recorded(tmp_path):
    with bifolio.Store(tmp_path) as store:
        for value, count in [(1, 10), (4500, 5000)]:
            store.append("t", pd.DataFrame({"c": pd.Categorical([value], range(count), True)}))
        assert store.update("t", {"c": 4500}, where="c = 4500") == 1
        assert store.table("t").read()["c"].to_pylist() == [1, 4500]


def test_a_float_is_rounded_for_narrow_categories(tmp_path):
    floats = pa.array([0.1, 0.2], pa.float32())
    column = pa.DictionaryArray.from_arrays([0], floats, ordered=True)
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"c": column}))
        store.update("t", {"c": 0.2}, where="TRUE")
        assert store.table("t").read()["c"].to_pylist() == floats[1:].to_pylist()
