"""A batch of another schema than was declared is converted if nothing is lost, else refused."""

import struct
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bifolio


def stream(*tables):
    batches = [batch for table in tables for batch in table.to_batches()]
    return pa.RecordBatchReader.from_batches(tables[0].schema, batches)


def by_write(folder, *tables):
    bifolio.write(stream(*tables), folder / "t.bfo")
    return bifolio.open(folder / "t.bfo").read()


def by_file_writer(folder, *tables):
    with bifolio.FileWriter(folder / "t.bfo", tables[0].schema) as writer:
        for table in tables:
            writer.write(table)
    return bifolio.open(folder / "t.bfo").read()


def by_one_append(folder, *tables):
    with bifolio.Store(folder / "store") as store:
        store.append("t", stream(*tables))
        return store.table("t").read()


def by_stage(folder, *tables):
    with bifolio.Store(folder / "store") as store:
        store.commit([store.stage("t", stream(*tables))])
        return store.table("t").read()


def by_replace(folder, *tables):
    with bifolio.Store(folder / "store") as store:
        store.replace("t", stream(*tables), {})
        return store.table("t").read()


def by_appends(folder, *tables):
    with bifolio.Store(folder / "store") as store:
        for table in tables:
            store.append("t", table)
            store.flush()
        return store.table("t").read()


DECLARING = [by_write, by_file_writer, by_one_append, by_stage, by_replace]
WAYS = [*DECLARING, by_appends]


def column(values, kind=None):
    return pa.table({"x": pa.array(values, kind)})


def tensors(shape):
    storage = pa.array([range(6)], pa.list_(pa.int32(), 6))
    return column(pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.int32(), shape), storage))


def periods(length):
    return pa.table(pd.DataFrame({"x": pd.period_range("2024-01-01", periods=2, freq=length)}))


def in_a_struct(table):
    return pa.table({"x": pa.StructArray.from_arrays([table["x"].chunk(0)], ["inner"])})


NAMED_MAP = pa.map_(pa.field("k", pa.large_string(), False), pa.field("v", pa.int32()))
LOSSLESS = [
    (column(["a"]), column(["b"], pa.string_view())),
    (column([b"a"], pa.large_binary()), column([b"b"], pa.binary(1))),
    (column(["a"]), column(pa.array(["b", None]).dictionary_encode())),
    (column(pa.array(["a"]).dictionary_encode()), column(["b"], pa.large_string())),
    (column([1]), column([2, 2], pa.run_end_encoded(pa.int16(), pa.int64()))),
    (column([[1]]), column([[2, 3], None], pa.large_list_view(pa.field("element", pa.int8())))),
    (column([[1]]), column([[2, 3], None], pa.list_(pa.int64(), 2))),
    (column([[("a", 1)]], pa.map_(pa.string(), pa.int32())), column([[("b", 2)]], NAMED_MAP)),
    (column([{"a": 1, "b": "x"}]), column([{"b": "y", "a": 2}])),
    (column(["a"]), column([None, None], pa.float64())),
    (column([[1]]), column([None], pa.string())),
    (
        column([1], pa.timestamp("s", "Asia/Kolkata")),
        column([2], pa.timestamp("s", "Asia/Calcutta")),
    ),
]
LOSSY = [
    (column([1]), column([2.5])),
    (column(["7"]), column([10**12] * 5000)),
    (column([10**12]), column(["7"])),
    (column([[1]]), column([["a"]])),
    (column([1], pa.timestamp("s")), column([1], pa.timestamp("ms"))),
    (column([1], pa.timestamp("s", "UTC")), column([1], pa.timestamp("s", "Asia/Tokyo"))),
    (column([1], pa.timestamp("s", "UTC")), column([1], pa.timestamp("s"))),
    (periods("D"), periods("M")),
    (periods("D"), column([19723])),
    (in_a_struct(periods("D")), in_a_struct(periods("M"))),
    (tensors([2, 3]), tensors([3, 2])),
]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("first", "second"), LOSSLESS)
def test_what_loses_nothing_is_converted(tmp_path, way, first, second):
    back = way(tmp_path, first, second)
    back.validate(full=True)
    assert back["x"].to_pylist() == first["x"].to_pylist() + second["x"].to_pylist()
    assert way is by_appends or back.schema == first.schema


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("first", "second"), LOSSY)
def test_what_would_lose_something_is_refused_by_name(tmp_path, way, first, second):
    with pytest.raises(bifolio.InvalidInputError, match='column "x'):
        way(tmp_path, first, second)
    assert not (tmp_path / "t.bfo").exists()


@pytest.mark.parametrize("way", DECLARING)
def test_a_batch_is_not_read_as_the_type_of_its_stream(tmp_path, way):
    first, second = (
        pa.table({"a": [1], "b": [2]}),
        pa.table({"b": [4.0], "a": pa.array([3], "int8")}),
    )
    assert way(tmp_path, first, second).to_pydict() == {"a": [1, 3], "b": [2, 4]}
    with pytest.raises(bifolio.InvalidInputError, match='column "b" is missing'):
        way(tmp_path, first, first.select(["a"]))


def test_a_stream_that_is_refused_halfway_gives_the_file_up(path):
    writer = bifolio.FileWriter(path, column([1]).schema)
    with pytest.raises(bifolio.InvalidInputError, match='"x"'):
        writer.write(column([0.5]))
    with pytest.raises(bifolio.InvalidInputError, match='"x"'):
        writer.write(stream(column([1]), column([0.5])))
    with pytest.raises(bifolio.Error, match="closed"):
        writer.close()


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("store_schema", [False, True])
def test_maps_as_pyarrow_reads_them_from_parquet(tmp_path, way, store_schema):
    kind = pa.map_(pa.string(), pa.list_(pa.map_(pa.int32(), pa.int32())))
    table = column([[("a", [[(1, 2)]])], None, []], kind)
    pq.write_table(table, tmp_path / "in.parquet", store_schema=store_schema)
    back = way(tmp_path, pq.read_table(tmp_path / "in.parquet"), table)
    assert back.to_pylist() == table.to_pylist() * 2


def broken(kind, length, *buffers, children=None):
    """A table that is valid until its buffers are written to, as pyarrow checks what it builds."""
    valid = [bytearray(before) for before, _ in buffers]
    nulls_first = [None, *map(pa.py_buffer, valid)]
    table = pa.table({"x": pa.Array.from_buffers(kind, length, nulls_first, children=children)})
    for buffer, (_, after) in zip(valid, buffers, strict=True):
        buffer[:] = after
    return table


def ints(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


ITEMS = [pa.array([1, 2])]
BROKEN = {
    "backwards": lambda: broken(pa.string(), 2, (ints(0, 1, 2), ints(0, 10**9, 2)), (b"ab", b"ab")),
    "past the end": lambda: broken(pa.string(), 1, (ints(0, 2), ints(0, 10**9)), (b"ab", b"ab")),
    "list": lambda: broken(
        pa.list_(pa.int64()), 2, (ints(0, 1, 2), ints(0, -(10**9), 2)), children=ITEMS
    ),
    "list view": lambda: broken(
        pa.list_view(pa.int64()), 1, (ints(0), ints(10**9)), (ints(1), ints(1)), children=ITEMS
    ),
    "view": lambda: broken(pa.string_view(), 1, (ints(0, 0, 0, 0), ints(99, 0, 7, 10**9))),
    "union": lambda: broken(
        pa.dense_union([pa.field("n", pa.int64())]),
        1,
        (b"\0", b"\0"),
        (ints(0), ints(10**9)),
        children=ITEMS,
    ),
    "key": lambda: pa.table({"x": pa.DictionaryArray.from_arrays([10**9], ["a"], safe=False)}),
}


@pytest.mark.parametrize("way", [by_write, by_one_append])
@pytest.mark.parametrize("make", BROKEN.values(), ids=BROKEN)
def test_an_array_that_points_outside_its_buffers_is_refused(tmp_path, way, make):
    table = make()
    with pytest.raises(bifolio.InvalidInputError, match=r"column .x"):
        way(tmp_path, table)


@pytest.mark.parametrize("way", [by_write, by_one_append])
@pytest.mark.parametrize("kind", [pa.string_view(), pa.string()])
def test_a_view_under_a_null_may_be_anything(tmp_path, way, kind):
    values = pa.array(["a" * 13, None, None], pa.string_view())
    # The oldest pyarrow can't build views from buffers, so those of the nulls are overwritten.
    views = memoryview(values.buffers()[1]).cast("B")
    views[16:48] = ints(10**6, 0, 0, 10**9) + ints(99, 0, 7, 0)
    table = column(values)
    back = way(tmp_path, column(["b"], kind), table)
    assert back["x"].to_pylist() == ["b", "a" * 13, None, None]


@pytest.mark.parametrize("lazy", [False, True])
def test_polars_objects_are_refused(path, lazy):
    frame = pl.DataFrame({"thing": pl.Series([object()], dtype=pl.Object)})
    with pytest.raises(bifolio.InvalidInputError, match="thing"):
        bifolio.write(frame.lazy() if lazy else frame, path)


@pytest.mark.parametrize("way", WAYS)
def test_the_entries_of_a_dictionary_keep_their_extension_type(tmp_path, way):
    table = pa.table(pd.DataFrame({"x": pd.cut([1, 7], [0, 5, 10])}))
    table = table.append_column("nested", in_a_struct(table)["x"])
    back = way(tmp_path, table, table)
    assert back.schema == table.schema
    assert back.to_pylist() == table.to_pylist() * 2


KEYS = [uuid.UUID(int=number << 120 | 0xABC) for number in range(3)]
UUIDS = pa.array([key.bytes for key in KEYS], pa.uuid())


@pytest.mark.parametrize("way", [by_write, by_appends])
@pytest.mark.parametrize(
    ("table", "name"),
    [
        (column(UUIDS), "x"),
        (in_a_struct(column(UUIDS)), "x.inner"),
        (column(pa.DictionaryArray.from_arrays([0, 1, 2], UUIDS)), "x"),
    ],
)
def test_a_uuid_compares_with_its_text(tmp_path, way, table, name):
    way(tmp_path, table.append_column("n", [range(3)]))
    is_file = way is by_write
    source = (
        bifolio.open(tmp_path / "t.bfo")
        if is_file
        else bifolio.Store(tmp_path / "store").table("t")
    )
    for condition, rows in [
        (f"{name} = '{KEYS[1]}'", [1]),
        (f"{name} != '{str(KEYS[1]).upper()}'", [0, 2]),
        (f"{name} IN ('{KEYS[0].hex}', '{KEYS[2]}')", [0, 2]),
        (f"{name} >= '{KEYS[1]}'", [1, 2]),
        ([(name, "<", str(KEYS[1]))], [0]),
    ]:
        assert source.read(filter=condition)["n"].to_pylist() == rows
    with pytest.raises(bifolio.InvalidInputError, match="is no UUID"):
        source.read(filter=f"{name} = 'nobody'")


@pytest.mark.parametrize("labels", [["a", "b", None, "a"], [f"{n // 2:040}" for n in range(9000)]])
def test_strings_read_as_a_dictionary_suit_pandas(path, labels):
    bifolio.write(column(labels), path)
    file = bifolio.open(path)
    assert file.read(strings="dictionary")["x"].to_pylist() == labels
    assert file.read(strings="dictionary").to_pandas()["x"].count() == len(
        list(filter(None, labels))
    )
    assert file.take([0, 0], strings="dictionary").to_pandas()["x"].tolist() == labels[:1] * 2
