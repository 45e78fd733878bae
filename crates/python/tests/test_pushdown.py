"""Patterns, lengths, items, maps and pairs of columns, against each engine's own answer."""

import itertools
import random

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from awkward import bytes_read
from polars import col
from pyarrow.compute import field

import bifolio

KELVIN, ARABIC_THREE = "\u212a", "\u0663"
NAN = float("nan")
# The first rows have these in turn. The others are all alike, and few filters keep them.
ODD = {
    "text": ["abc", "ABC", "a\nc", "", None, "é", "É", KELVIN, ARABIC_THREE, "7", "a%", "a\\", "&"],
    "other": ["abc", None, "b"],
    "blob": [b"", b"ab", None],
    "items": [[], [1, None], None, [None], [2, 1, 3]],
    "map": [[("k", "v"), ("k", "w")], [], None, [("k", None)], [("j", "v"), ("k", "wx")]],
    "pair": [[1, None], None, [2, 2]],
    "a": [1, 2, None, 3],
    "b": [2, None, 1],
    "x": [NAN, 0.0, 1.0, None],
    "y": [NAN, -0.0, 2.0],
}
USUAL = {
    "text": "zzzzzz",
    "other": "zzzzzy",
    "blob": b"zzzzzz",
    "items": [9] * 6,
    "map": [("k", "zzz"), ("y", "z"), ("z", "z")],
    "pair": [9, 9],
    "a": 9,
    "b": 0,
    "x": 9.0,
    "y": 0.0,
}
TYPES = {"map": pa.map_("string", "string"), "pair": pa.list_(pa.int64(), 2)}
ODD_ROWS, ROWS = 60, 5000


def make_table():
    rng = np.random.default_rng(0)
    columns = {"id": range(ROWS), "noise": [rng.bytes(100) for _ in range(ROWS)]}
    for name, odd in ODD.items():
        values = [*itertools.islice(itertools.cycle(odd), ODD_ROWS)]
        values += [USUAL[name]] * (ROWS - ODD_ROWS)
        columns[name] = pa.array(values, TYPES.get(name))
    return pa.table(columns)


TABLE = make_table()
text = field("text")


def at_key(occurrence="first"):
    return pc.map_lookup(field("map"), pa.scalar("k"), occurrence)


ARROW_PUSHED = [
    pc.match_like(text, "a_c"),
    pc.match_like(text, "A%", ignore_case=True),
    pc.match_like(text, "k", ignore_case=True),
    pc.match_substring(text, "A%", ignore_case=True),
    pc.ends_with(text, "A\\", ignore_case=True),
    pc.starts_with(text, "aB", ignore_case=True),
    pc.match_substring_regex(text, "^(?:a.c|[0-9é]{1,2})$"),
    pc.match_substring_regex(text, "[a-k]", ignore_case=True),
    pc.utf8_length(text) == 1,
    pc.utf8_length(text).is_null(),
    pc.binary_length(field("blob")) < 3,
    pc.list_value_length(field("items")).isin([0, 2]),
    at_key() == "v",
    at_key().is_null(),
    pc.utf8_length(at_key()) == 2,
    field("a") < field("b"),
    field("x") == field("y"),
    text == field("other"),
]
ARROW_KEPT = [
    pc.match_like(text, "a\\%"),
    pc.match_like(text, "é", ignore_case=True),
    pc.match_substring_regex(text, r"\d"),
    pc.match_substring_regex(text, r"^\W$"),
    pc.match_substring_regex(text, "[a&&b]"),
    pc.binary_length(text) == 2,
    at_key("last") == "w",
    pc.utf8_length(text) < field("b"),
]
POLARS_PUSHED = [
    col("text").str.contains("(?i)^a.c|k|é"),
    col("text").str.contains(r"\d"),
    col("text").str.len_chars() == 1,
    col("blob").bin.size() < 3,
    col("items").list.len() <= 1,
    col("items").list.len().is_null(),
    col("items").list.contains(1),
    col("pair").arr.contains(1),
    col("pair").arr.len().is_null(),
    col("map").map.len() == 2,
    col("map").map.get("k") == "v",
    col("map").map.get("k").is_null(),
    col("map").map.get("k").str.contains("^w"),
    col("a") < col("b"),
    col("text") == col("other"),
]
POLARS_KEPT = [
    col("text").str.len_bytes() == 2,
    col("text").str.contains("(", strict=False).is_null() & (col("id") < 3),
    col("text").str.contains("(", strict=False) | (col("id") < 3),
    col("items").list.contains(None),
    col("x") == col("y"),
    col("x") > col("y"),
]


def by_pyarrow(source, test):
    dataset = ds.dataset(source) if isinstance(source, pa.Table) else source.to_dataset()
    return dataset.to_table(["id", "noise"], test)["id"].to_pylist()


def by_polars(source, test):
    frame = pl.DataFrame(source).lazy() if isinstance(source, pa.Table) else source.to_polars()
    return frame.filter(test).select("id", "noise").collect()["id"].to_list()


@pytest.fixture
def file(path):
    bifolio.write(TABLE, path)
    return bifolio.open(path)


@pytest.mark.parametrize(
    ("rows_of", "pushed", "kept"),
    [(by_pyarrow, ARROW_PUSHED, ARROW_KEPT), (by_polars, POLARS_PUSHED, POLARS_KEPT)],
)
def test_an_engine_gets_its_own_answer_from_fewer_chunks(file, rows_of, pushed, kept):
    for test in pushed + kept:
        assert rows_of(file, test) == rows_of(TABLE, test) != [], test
        assert rows_of(file, ~test) == rows_of(TABLE, ~test), test
    for test in pushed:
        _, read = bytes_read(file, lambda test=test: rows_of(file, test))
        assert read < file.size / 5, test


def test_random_patterns_match_as_in_pyarrow(path):
    rng = random.Random(0)
    letters = f"abkK{KELVIN}é&-^]\n%_."
    texts = ["".join(rng.choices(letters, k=rng.randrange(4))) for _ in range(500)]
    table = pa.table({"id": range(len(texts)), "noise": texts, "text": texts})
    bifolio.write(table, path)
    file = bifolio.open(path)
    parts = [*letters, *"[[()|*+?$", "[^", "[a-k]", "{2}", "{,1}", r"\.", r"\n", "(?:a|)", "&&"]
    for _ in range(1500):
        match = rng.choice([pc.match_substring_regex, pc.match_substring_regex, pc.match_like])
        pattern = "".join(rng.choices(parts, k=rng.randrange(5)))
        test = match(text, pattern, ignore_case=rng.random() < 0.5)
        try:
            expected = by_pyarrow(table, test), by_pyarrow(table, ~test)
        except pa.ArrowInvalid:
            continue
        assert (by_pyarrow(file, test), by_pyarrow(file, ~test)) == expected, test


@pytest.mark.parametrize(("rows_of", "column"), [(by_pyarrow, field), (by_polars, col)])
def test_columns_that_only_the_engine_can_compare(tmp_path, rows_of, column):
    """In one file a column is a dictionary, and another column is only in the folder's name."""
    rows = {"id": [0, 1], "noise": [0, 0], "left": ["p", "q"], "right": ["p", "r"]}
    (tmp_path / "part=q").mkdir()
    bifolio.write(pa.table(rows), tmp_path / "part=q" / "a.bfo")
    coded = pa.array(rows["left"]).dictionary_encode()
    bifolio.write(pa.table({**rows, "left": coded}), tmp_path / "part=q" / "b.bfo")
    data = bifolio.dataset(tmp_path)
    for other, same in {"right": 0, "part": 1}.items():
        assert rows_of(data, column("left") == column(other)) == [same] * 2
        assert rows_of(data, ~(column("left") == column(other))) == [1 - same] * 2


def test_a_date64_need_not_be_at_midnight(path):
    days = pa.array([1000, 86_400_000], pa.date64())
    bifolio.write(pa.table({"id": [0, 1], "day": days}), path)
    data = bifolio.open(path).to_dataset()
    assert data.to_table(filter=field("day") == days[0])["id"].to_pylist() == [0]
    assert data.to_table(filter=field("day").isin(days))["id"].to_pylist() == [0, 1]
