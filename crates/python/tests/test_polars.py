"""`to_polars`, against the same rows in memory."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from awkward import ODD_NAME, START, TABLE, bytes_read
from polars import col
from polars.testing import assert_frame_equal

import bifolio

MEMORY = pl.DataFrame(TABLE).lazy()
OSLO = ZoneInfo("Europe/Oslo")
# Each keeps rows that lie close together.
SELECTIVE = [
    col("id") == 7,
    pl.lit(20) > col("id"),
    col("id").is_between(100, 120, closed="left") | (col("id") == 19),
    col("id").is_in([1, 5, 300]),
    ~(col("id") >= 50) & col("word").str.ends_with("0"),
    pl.any_horizontal(col("id") == row for row in range(200)),
    col("naive").is_in(pl.Series(TABLE["naive"][:90:3]).implode()),
    col("big") > 2**64 - 16,
    col("rising") < 3,
    col("rising") > 4990,
    col("price") <= Decimal("0.25"),
    col("flag"),
    col("word").str.starts_with("w001"),
    col("view").is_in(["w001", "w002"]),
    col("kind") == "w003",
    (col("day") == dt.date(2024, 4, 12)) & (col("id") < 19_000),
    col("oslo") < dt.datetime(2024, 3, 30, 2, tzinfo=OSLO),
    col("nanos") <= START + dt.timedelta(minutes=9),
    col("naive") <= dt.datetime(2024, 3, 30, 0, 10),
    col("user").struct.field("age") == 1,
    col("user").struct.field("a.b") < 30,
    col("user.age") > 19_990,
    col(ODD_NAME) == 3,
]
OTHERS = [
    *(
        negate(getattr(col(name), operator)(value))
        for name in ["f", "f4"]
        for operator in ["eq", "lt", "ge"]
        for value in [0.0, 0.1, float("nan"), float("inf")]
        for negate in [lambda test: test, lambda test: ~test]
    ),
    col("f").is_in([0.0, float("nan")]),
    col("f4").is_in([0.1]),
    col("f").is_between(0.1, 1e300),
    ~col("f").is_between(0.1, 1e300),
    col("id") > 19_990.5,
    ~col("n").is_in([1, 7]),
    col("n").is_in([1, None], nulls_equal=True),
    ~col("n").is_in([1], nulls_equal=True),
    col("n").ne_missing(2),
    ~pl.all_horizontal(col("id") != row for row in range(200)),
    (col("n") & 1) == 1,
    ~((col("id") * 2 > 10) & (col("n") == 1)),
    ~col("flag"),
    col("kind").is_null() | (col("id") == 3),
    col("kind") > "w198",
    col("price") > 199.905,
    col("user").is_null(),
    col("user").struct.field("age").is_null(),
    col("tags").is_not_null(),
    col("oslo").dt.hour() == 2,
    col("id").map_batches(lambda ids: ids < 3, pl.Boolean, is_elementwise=True),
    col("id") > col("id").mean(),
]


def test_filters_give_what_they_do_in_memory(source):
    ours = source.to_polars()
    for test in SELECTIVE + OTHERS:
        found, expected = (frame.filter(test).select("id").collect() for frame in (ours, MEMORY))
        assert found.equals(expected), test


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_queries_give_what_they_do_in_memory(source, engine):
    for query in [
        lambda frame: frame,
        lambda frame: frame.select(pl.len()),
        lambda frame: frame.select("word", "id").filter(col("id") < 0),
        lambda frame: frame.head(20).filter(col("id") > 10),
        lambda frame: frame.filter(col("id") > 10).head(20),
        lambda frame: frame.head(0),
        lambda frame: frame.tail(3).select("tags", "n"),
        lambda frame: frame.group_by("kind").agg(col("price").sum()).sort("kind"),
        lambda frame: pl.concat([frame.filter(col("id") == 1), frame.filter(col("id") == 2)]),
    ]:
        assert_frame_equal(
            query(source.to_polars()).collect(engine=engine), query(MEMORY).collect()
        )


def test_only_the_columns_and_rows_that_are_needed_are_read(source):
    def cost(query):
        found, read = bytes_read(source, query.collect)
        assert len(found) > 0
        return read

    frame = source.to_polars()
    whole = cost(frame.select("noise"))
    assert cost(frame.select("id", "price")) < whole / 10
    assert cost(frame.select("noise").head(5)) < whole / 10
    for test in SELECTIVE:
        assert cost(frame.filter(test).select("noise")) < whole / 5, test


def test_enums_keep_their_own_order(path):
    sizes = pl.Series(["low", "medium", "high"], dtype=pl.Enum(["low", "medium", "high"]))
    frame = pl.DataFrame({"size": sizes}).with_columns(inside=pl.struct("size"))
    bifolio.write(frame, path)
    for size in [col("size"), col("inside").struct.field("size")]:
        for test in [size > "low", size == "high", size.is_in(["medium"])]:
            assert_frame_equal(
                bifolio.open(path).to_polars().filter(test).collect(), frame.filter(test)
            )


def test_names_and_layouts_that_polars_treats_specially(path):
    columns = {"": [1, 2], "^a.*$": [3, 4], "*": [5, 6], "ab": [7, 8]}
    bifolio.write(pa.table({**columns, "runs": pc.run_end_encode(pa.array([9, 9]))}), path)
    found = bifolio.open(path).to_polars().filter(col("ab") == 8).collect()
    assert (found.columns, found.rows()) == ([*columns, "runs"], [(2, 4, 6, 8, 9)])


def test_columns_that_polars_cannot_hold_are_named(path):
    union = pa.UnionArray.from_sparse(pa.array([0], pa.int8()), [pa.array([1])])
    for table, message in [
        (pa.table({"either": union}), "no type for column 'either'"),
        (pa.table([[1], [2]], ["a", "a"]), "two columns named 'a'"),
    ]:
        bifolio.write(table, path)
        with pytest.raises(bifolio.InvalidInputError, match=message):
            bifolio.open(path).to_polars()


def test_a_series_in_a_filter_keeps_its_nanoseconds(path):
    moments = pa.array([1_001, 1_002], pa.timestamp("ns"))
    bifolio.write(pa.table({"at": moments}), path)
    found = bifolio.open(path).read(filter=[("at", "in", pl.Series(moments[1:]))])
    assert found["at"].equals(pa.chunked_array([moments[1:]]))
