"""Metadata that gives values their meaning stays true as batches, appends and queries differ."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from test_conforming import by_appends, by_file_writer, by_one_append, by_write

import bifolio

FRAME = pd.DataFrame({"v": [10, 11, 12, 13]}, pd.RangeIndex(100, 108, 2, name="row"))
UNNAMED = FRAME.rename_axis(None)


def labels(table):
    return table.to_pandas()["v"].to_dict()


@pytest.fixture
def store(tmp_path):
    with bifolio.Store(tmp_path / "store") as store:
        yield store


@pytest.mark.parametrize("way", [by_write, by_file_writer, by_one_append, by_appends])
@pytest.mark.parametrize("frame", [FRAME, UNNAMED, FRAME[::-1], FRAME.reset_index(drop=True)])
def test_a_range_index_goes_on_through_the_parts_of_a_frame(tmp_path, way, frame):
    parts = [pa.table(part) for part in (frame[:1], frame[1:2], frame[2:])]
    pd.testing.assert_frame_equal(way(tmp_path, *parts).to_pandas(), frame)


@pytest.mark.parametrize("way", [by_write, by_file_writer, by_appends])
def test_slices_of_one_table_keep_its_range_index(tmp_path, way):
    table = pa.table(FRAME)
    assert labels(way(tmp_path, table[:1], table[1:])) == FRAME["v"].to_dict()


@pytest.mark.parametrize("second", [FRAME[:2], FRAME[2:]])
def test_a_named_range_that_doesnt_go_on_is_refused_unless_it_is_a_column(tmp_path, second):
    with pytest.raises(bifolio.InvalidInputError, match=r'index "row".*preserve_index'):
        by_file_writer(tmp_path, pa.table(FRAME[2:]), pa.table(second))
    first = pa.Table.from_pandas(FRAME[2:], preserve_index=True)
    back = by_file_writer(tmp_path, first, second)
    pd.testing.assert_frame_equal(back.to_pandas(), pd.concat([FRAME[2:], second]))


def test_a_named_range_is_refused_by_a_file_that_has_no_place_for_it(path):
    with bifolio.FileWriter(path, pa.schema({"v": pa.int64()})) as writer:
        with pytest.raises(bifolio.InvalidInputError, match='"row" is not declared'):
            writer.write(FRAME)
        writer.write(FRAME.reset_index(drop=True))
    assert bifolio.open(path).num_rows == len(FRAME)


def test_a_named_range_that_is_also_a_column_is_not_refused(path):
    frame = pd.DataFrame({"id": [0, 1, 2]}, pd.RangeIndex(3, name="id"))
    with bifolio.FileWriter(path, pa.schema({"id": pa.int64()})) as writer:
        writer.write(frame)
    assert bifolio.open(path).read().to_pydict() == {"id": [0, 1, 2]}


def test_an_index_without_a_name_gets_one_when_it_becomes_a_column(tmp_path):
    frames = [pd.DataFrame({"v": [1, 2, 3]}, index=[7, 3, 4]), pd.DataFrame({"v": [4]})]
    back = by_appends(tmp_path, *frames).to_pandas()
    assert list(back.columns) == ["v", "__index_level_0__"]


@pytest.mark.parametrize("way", [by_file_writer, by_appends])
def test_an_unnamed_range_that_doesnt_go_on_is_dropped(tmp_path, way):
    declared = pa.table(UNNAMED)[:1]
    back = way(tmp_path, declared, pa.table(UNNAMED[:3]))
    assert labels(back) == {0: 10, 1: 10, 2: 11, 3: 12}


def test_a_named_index_follows_its_rows_through_queries(path):
    bifolio.write(FRAME, path)
    file = bifolio.open(path)
    assert labels(file.take([3, 2, 1, 0])) == FRAME["v"].to_dict()
    assert labels(file.read(filter="v > 11")) == {104: 12, 106: 13}
    assert labels(file.read(filter="row = 102")) == {102: 11}


def test_a_range_index_gives_no_row_the_label_of_another(path):
    bifolio.write(UNNAMED, path)
    file = bifolio.open(path)
    assert file.read().equals(pa.table(UNNAMED), check_metadata=True)
    assert labels(file.read(rows=range(1, 4), limit=2)) == {102: 11, 104: 12}
    assert labels(file.take([3, 3, 3, 3])) == dict.fromkeys(range(4), 13)
    assert labels(file.scan(rows=range(3, 4)).read_all()) == {106: 13}


def test_a_named_index_follows_its_rows_through_a_store(store):
    frame = FRAME.assign(day=[2, 1, 2, 1])
    store.create_table("t", partition_by=["day"], schema=pa.table(frame).schema)
    store.append("t", frame[2:])
    store.flush()
    store.append("t", frame[:2])
    store.flush()
    store.compact("t")
    assert labels(store.table("t").read()) == FRAME["v"].to_dict()
    store.replace("t", pd.DataFrame({"v": [7], "day": [1]}, pd.Index([5], name="row")), {"day": 1})
    assert labels(store.table("t").read(filter="v != 10")) == {5: 7, 104: 12}


def test_a_store_that_reorders_or_replaces_rows_drops_their_range_index(store):
    store.create_table("days", partition_by=["day"])
    store.append("days", UNNAMED.assign(day=[2, 1, 2, 1]))
    assert list(labels(store.table("days").read())) == [0, 1, 2, 3]
    store.append("t", UNNAMED)
    store.replace("t", UNNAMED[::-1], {})
    assert labels(store.table("t").read()) == {0: 13, 1: 12, 2: 11, 3: 10}


def test_frames_that_count_on_from_zero_need_no_commit_each(store):
    frame = pd.DataFrame({"v": range(40)})
    store.append("t", frame[:4])
    versions = len(store.history())
    for start in range(4, 40, 4):
        store.append("t", frame[start : start + 4])
    assert len(store.history()) == versions
    pd.testing.assert_frame_equal(store.table("t").read().to_pandas(), frame)


def test_an_index_that_some_rows_lack_becomes_columns(tmp_path):
    frame = pd.DataFrame({"a": [1], "b": ["x"], "v": [2]})
    levels = frame.set_index(["a", "b"])
    pd.testing.assert_frame_equal(
        by_appends(tmp_path / "same", levels, frame).to_pandas(), pd.concat([levels] * 2)
    )
    back = by_appends(tmp_path / "other", levels, frame[["a", "v"]].set_index("a")).to_pandas()
    assert (back.index.tolist(), back["a"].tolist(), back["b"][0]) == ([0, 1], [1, 1], "x")


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("one", "other", "dtype"),
    [
        (pd.array([0.5], "Float32"), pd.array([16_777_217.25], "Float64"), "Float64"),
        (pd.array([1], "Int8"), pd.array([300], "int64"), "Int64"),
        (pd.array([200], "UInt8"), pd.array([-1], "Int8"), "Int16"),
        (pd.array([1], "Int32"), pd.array([0.5], "float32"), "Float64"),
        (pd.array([2**53 + 1], "int64"), pd.array([None, 1], "Int64"), "Int64"),
        (pd.array([1], "int8[pyarrow]"), pd.array([300], "int16"), "int16[pyarrow]"),
        (pd.array([None], "object"), pd.array([2**53 + 1], "Int64"), "Int64"),
        (pd.array([None], "Float64"), pd.array(["a"], "string"), "string"),
        (pd.array([True], "bool"), pd.array([None, False], "boolean"), "boolean"),
    ],
)
def test_a_dtype_holds_the_values_of_every_append(tmp_path, one, other, dtype, order):
    parts = [one, other][::order]
    back = by_appends(tmp_path, *(pd.DataFrame({"x": part}) for part in parts)).to_pandas()["x"]
    values = [None if pd.isna(value) else value for part in parts for value in part.tolist()]
    pd.testing.assert_series_equal(back, pd.Series(pd.array(values, dtype), name="x"))


def test_a_file_takes_a_nullable_dtype_from_a_later_batch(tmp_path):
    parts = [pd.DataFrame({"x": [2**53 + 1]}), pd.DataFrame({"x": pd.array([None], "Int64")})]
    back = by_file_writer(tmp_path, *map(pa.table, parts)).to_pandas()
    assert back["x"].tolist() == [2**53 + 1, pd.NA]


@pytest.mark.parametrize(
    "first", [pd.DataFrame({"a": [1]}), pd.DataFrame({0: [1]}), pa.table({"a": [1]})]
)
def test_a_new_column_brings_its_dtype_and_its_name(tmp_path, first):
    second = pd.DataFrame({"big": pd.array([2**53 + 1], "Int64")})
    assert by_appends(tmp_path, first, second).to_pandas()["big"].tolist() == [pd.NA, 2**53 + 1]


def test_columns_of_several_levels_can_be_joined_by_one_of_a_single(tmp_path):
    first = pd.DataFrame([[1]], columns=pd.MultiIndex.from_tuples([("a", "b")]))
    assert by_appends(tmp_path, first, pa.table({"c": [2]})).to_pandas()["c"][1] == 2


@pytest.mark.parametrize("way", [by_file_writer, by_appends])
def test_attrs_that_a_later_frame_contradicts_are_dropped(tmp_path, way):
    def weights(unit):
        frame = pd.DataFrame({"v": [1]})
        frame.attrs = {"unit": unit, "scale": 0.1 + 0.2}
        return pa.table(frame)

    if not weights("kg").to_pandas().attrs:
        pytest.skip("this pyarrow keeps no attrs")
    back = way(tmp_path, weights("kg"), weights("lb"), weights("kg"))
    assert back.to_pandas().attrs == {"scale": 0.1 + 0.2}


def grades(*categories):
    return pa.table(pd.DataFrame({"grade": pd.Categorical(categories[:1], categories, True)}))


@pytest.mark.parametrize("way", [by_write, by_file_writer, by_one_append, by_appends])
def test_ordered_categories_may_grow_at_their_end_and_no_other_way(tmp_path, way):
    first = grades("low", "mid")
    for at, second in enumerate([grades("mid", "low"), grades("low", "fair", "mid")]):
        (tmp_path / str(at)).mkdir()
        with pytest.raises(bifolio.InvalidInputError, match='column "grade"'):
            way(tmp_path / str(at), first, second)
    back = way(tmp_path, first, grades("mid"), grades("mid", "high")).to_pandas()["grade"]
    assert back.dtype == pd.CategoricalDtype(["low", "mid", "high"], ordered=True)


def test_a_table_keeps_the_dictionaries_of_its_chunks(path):
    table = pa.concat_tables([grades("low", "mid"), grades("mid", "low")])
    bifolio.write(table, path)
    assert bifolio.open(path).read() == table


def test_the_order_of_categories_outlasts_its_writer_but_not_its_rows(tmp_path):
    by_appends(tmp_path, grades("low", "mid"))
    with bifolio.Store(tmp_path / "store") as store:
        with pytest.raises(bifolio.InvalidInputError, match='column "grade"'):
            store.commit([store.stage("t", grades("mid", "low"))])
        store.append("t", grades("low", "mid"))
        store.replace("t", grades("mid", "low"), {})
        with pytest.raises(bifolio.InvalidInputError, match='column "grade"'):
            store.append("t", grades("low", "mid"))


def test_categories_without_an_order_take_it_away(tmp_path):
    unordered = pd.DataFrame({"grade": pd.Categorical(["odd"])})
    back = by_appends(tmp_path, grades("low", "mid"), unordered).to_pandas()["grade"]
    assert (back.tolist(), back.cat.ordered) == (["low", "odd"], False)


def sizes(values, dtype):
    series = pl.Series(values, dtype=dtype)
    return pa.table(pl.DataFrame({"size": series}).with_columns(listed=pl.concat_list("size")))


SMALL = sizes(["s"], pl.Enum(["s", "é;m"]))
MANY = ["s", "é;m", *map(str, range(300))]


@pytest.mark.parametrize(
    ("second", "dtype"),
    [
        (sizes(["l"], pl.Enum(["s", "é;m", "l"])), pl.Enum(["s", "é;m", "l"])),
        (sizes(["xs"], pl.Enum(["xs", "s", "é;m"])), pl.Enum(["xs", "s", "é;m"])),
        (sizes(["l"], pl.Enum(["l"])), pl.Enum(["s", "é;m", "l"])),
        (sizes(["299"], pl.Enum(MANY)), pl.Enum(MANY)),
        (sizes(["l"], pl.Categorical), pl.Categorical),
        (sizes(["l"], pl.String), pl.String),
    ],
)
def test_an_enum_has_the_values_of_every_append(tmp_path, second, dtype):
    back = pl.DataFrame(by_appends(tmp_path, SMALL, second))
    assert back.dtypes == [dtype, pl.List(dtype)]
    assert back.to_dicts() == SMALL.to_pylist() + second.to_pylist()
    assert bifolio.Store(tmp_path / "store").table("t").to_polars().collect().equals(back)


@pytest.mark.parametrize("way", [by_write, by_file_writer, by_appends])
def test_an_enum_in_another_order_is_refused(tmp_path, way):
    with pytest.raises(bifolio.InvalidInputError, match='column "size"'):
        way(tmp_path, SMALL, sizes(["s"], pl.Enum(["é;m", "s"])))


@pytest.mark.parametrize("dtype", [pl.Enum(["s", "é;m", "l"]), pl.Categorical])
def test_a_file_takes_only_the_values_of_its_enum(tmp_path, dtype):
    back = pl.DataFrame(by_file_writer(tmp_path, SMALL, sizes(["é;m"], dtype)))
    assert (back["size"].to_list(), back["size"].dtype) == (["s", "é;m"], pl.Enum(["s", "é;m"]))
    with pytest.raises(bifolio.InvalidInputError, match=r'column "size".*"l"'):
        by_file_writer(tmp_path, SMALL, sizes(["l"], dtype))


def dataset(columns, **features):
    return pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})


def features_of(table):
    return json.loads(table.schema.metadata[b"huggingface"])["info"]["features"]


def class_label(*names):
    return {"names": list(names), "_type": "ClassLabel"}


def value(dtype):
    return {"dtype": dtype, "_type": "Value"}


@pytest.mark.parametrize("way", [by_write, by_file_writer, by_one_append, by_appends])
@pytest.mark.parametrize(
    ("values", "wrap"),
    [
        ([0], lambda label: label),
        ([[0]], lambda label: {"feature": label, "_type": "List"}),
        ([{"z": 0, "a": 1}], lambda label: {"z": label, "a": value("int64")}),
    ],
)
def test_class_labels_may_gain_names_but_not_change_them(tmp_path, way, values, wrap):
    def animals(*names):
        return dataset({"label": values}, label=wrap(class_label(*names)))

    back = way(tmp_path, animals("cat"), animals("cat", "dog"), animals("cat"))
    assert json.dumps(features_of(back)) == json.dumps({"label": wrap(class_label("cat", "dog"))})
    with pytest.raises(bifolio.InvalidInputError, match='column "label"'):
        way(tmp_path, animals("cat", "dog"), animals("dog", "cat"))


def test_features_follow_columns_that_are_new_or_wider(tmp_path):
    def numbers(dtype):
        return pa.array([1], dtype)

    first = dataset({"a": numbers("int8"), "b": numbers("int8")}, a=value("int8"), b=value("int8"))
    columns = {"a": numbers("int32"), "b": numbers("uint8"), "c": [0]}
    second = dataset(columns, a=value("int32"), b=value("uint8"), c=class_label("cat"))
    expected = {"a": value("int32"), "c": class_label("cat")}
    assert features_of(by_appends(tmp_path, first, second)) == expected


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("is_staged", [False, True])
def test_a_chunk_that_is_all_missing_takes_the_type_of_the_others(store, order, is_staged):
    chunks = [
        pd.DataFrame({"note": ["late"], "n": [1]}),
        pd.DataFrame({"note": [np.nan], "n": [2]}),
    ]
    for chunk in chunks[::order]:
        store.commit([store.stage("t", chunk)]) if is_staged else store.append("t", chunk)
    for _ in ("in the log", "in files"):
        table = store.table("t")
        assert table.read().sort_by("n")["note"].to_pylist() == ["late", None]
        assert table.read(filter="note = 'late'")["n"].to_pylist() == [1]
        assert table.read(filter="note IS NULL OR note > 'z'")["n"].to_pylist() == [2]
        store.flush()
    with pytest.raises(bifolio.InvalidInputError, match='column "note"'):
        store.append("t", pd.DataFrame({"note": [0.5], "n": [3]}))


def test_a_type_binds_once_it_has_a_value_or_is_declared(store):
    missing, number = pa.table({"x": pa.nulls(1, pa.float64())}), pa.table({"x": [0.5]})
    store.create_table("declared", schema=number.schema)
    for name, chunks in {"declared": [missing], "used": [missing, number, missing]}.items():
        for chunk in chunks:
            store.append(name, chunk)
        with pytest.raises(bifolio.InvalidInputError, match='column "x"'):
            store.append(name, pa.table({"x": ["a"]}))


def test_a_dataset_keeps_the_metadata_of_the_columns_that_it_gives(path):
    bifolio.write(SMALL.append_column("n", [[1]]).replace_schema_metadata({"unit": "kg"}), path)
    for condition in (None, pc.field("n") == 1):
        back = bifolio.open(path).to_dataset().to_table(columns=["size"], filter=condition)
        assert back.schema.metadata == {b"unit": b"kg"}
        assert back.schema[0].metadata == SMALL.schema[0].metadata


@pytest.mark.parametrize("number", [float("nan"), float("-inf")])
def test_attrs_that_are_no_json_give_no_row_the_label_of_another(path, number):
    frame = pd.DataFrame({"label": [10, 11, 12]}, index=pd.RangeIndex(10, 13))
    frame.attrs = {"limit": number}
    bifolio.write(frame, path)
    file = bifolio.open(path)
    assert list(file.read(rows=range(1, 3)).to_pandas().index) == [11, 12]
    assert list(file.take([2, 1, 0]).to_pandas().index) == [0, 1, 2]
