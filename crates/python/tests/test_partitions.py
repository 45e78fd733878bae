"""Partitioned tables: choosing, replacing, availability, and required columns in each engine."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import bifolio
from bifolio import Between

AWKWARD = [None, "", "../x", 'it\'s "q"; --', "Zürich/東京", "null", "a\0b"]
NOON = dt.datetime(2024, 1, 31, 12, tzinfo=dt.UTC)


@pytest.fixture
def store(tmp_path):
    with bifolio.Store(tmp_path / "store") as store:
        yield store


def days(*numbers, value=0, **more):
    columns = {"day": pa.array(numbers, pa.int64()), **more}
    return pa.table({**columns, "value": pa.array([value] * len(numbers), pa.int64())})


def rows(store, **query):
    return sorted(tuple(row.values()) for row in store.table("t").read(**query).to_pylist())


def test_awkward_values_come_back_and_stay_values(store, db, tmp_path):
    store.create_table("t", partition_by=["key"], required=["key"])
    store.append("t", pa.table({"key": AWKWARD, "id": range(len(AWKWARD))}))
    for _ in ["in the log", "in files"]:
        table = store.table("t")
        assert {each.values["key"] for each in table.partitions()} == set(AWKWARD)
        db.register("t", table.to_dataset())
        for number, key in enumerate(AWKWARD):
            expected = [{"key": key, "id": number}]
            assert table.read(partitions={"key": key}).to_pylist() == expected
            test = pl.col("key").is_null() if key is None else pl.col("key") == key
            assert table.to_polars().filter(test).collect().to_dicts() == expected
            where = ["key IS NULL"] if key is None else ["key = ?", [key]]
            assert db.execute(f"FROM t WHERE {where[0]}", *where[1:]).fetchall() == [(key, number)]
        store.flush()
    for key in AWKWARD:
        store.replace("t", pa.table({"key": pa.array([key], pa.string()), "id": [9]}), {"key": key})
    assert rows(store, columns=["id"], partitions={"key": AWKWARD}) == [(9,)] * len(AWKWARD)
    assert {path.parent.name for path in tmp_path.rglob("*.bfo")} == {"data"}


@pytest.mark.parametrize(
    ("choice", "expected"),
    [
        (2, [2]),
        (np.int16(2), [2]),
        (pa.scalar(2), [2]),
        ([1, 5, 77], [1, 5]),
        ({1, 5}, [1, 5]),
        (np.array([1, 5]), [1, 5]),
        (pa.array([1, 5]), [1, 5]),
        ([], []),
        (range(2, 4), [2, 3]),
        (range(4, 2), []),
        (range(1, 6, 2), [1, 3, 5]),
        (Between(2, 4), [2, 3, 4]),
        (Between(first=4), [4, 5]),
        ([Between(last=1), 3, range(5, 2**62)], [1, 3, 5]),
    ],
)
def test_only_the_chosen_partitions_are_opened(store, choice, expected):
    store.create_table("t", partition_by=["day"])
    store.commit([store.stage("t", days(1, 2, 3, 4, 5))])
    table, one = store.table("t"), store.table("t")
    assert sorted(table.read(partitions={"day": choice})["day"].to_pylist()) == expected
    one.read(partitions={"day": 1})
    assert table.io_stats().requests == len(expected) * one.io_stats().requests


def test_periods_are_named_by_dates_and_times(store):
    times = [NOON + dt.timedelta(hours=hours) for hours in (0, 0.5, 12)]
    for kind, names in [
        ("hour", [NOON, NOON + dt.timedelta(hours=12)]),
        ("day", [dt.date(2024, 1, 31), dt.date(2024, 2, 1)]),
        ("month", [dt.date(2024, 1, 1), dt.date(2024, 2, 1)]),
    ]:
        store.create_table(kind, {"at": kind})
        store.append(kind, pa.table({"at": times}))
        table = store.table(kind)
        assert [(each.values, each.rows) for each in table.partitions()] == [
            ({"at": names[0]}, 2),
            ({"at": names[1]}, 1),
        ]
        tokyo = NOON.astimezone(dt.timezone(dt.timedelta(hours=9)))
        naive = np.datetime64("2024-01-31T12:00:00.000000001")
        for value in [names[0], tokyo, NOON.replace(tzinfo=None), naive, "2024-01-31"]:
            assert table.read(partitions={"at": value})["at"].to_pylist() == times[:2]


def test_a_nanosecond_into_a_period_does_not_name_it_for_a_replace(store):
    rows = pa.table({"at": [NOON]})
    store.create_table("t", {"at": "month"})
    store.append("t", rows)
    with pytest.raises(bifolio.InvalidInputError, match="month"):
        store.replace("t", rows[:0], {"at": pd.Timestamp("2024-01-01 00:00:00.000000001")})
    assert store.table("t").read()["at"] == rows["at"]


def test_holes_are_found_and_backfilled(store):
    store.create_table("t", partition_by={"day": "day"})
    store.append("t", days(20240130, 20240131, 20240201, 20240205, 20240207))
    found = store.availability("t")
    assert (found.min, found.max, found.valid_through) == (20240130, 20240207, None)
    assert found.holes == [(20240202, 20240204), (20240206, 20240206)]

    before = store.table("t")
    version = store.replace(
        "t", days(20240203), {"day": found.holes}, valid_through=NOON, trigger="schedule"
    )
    assert store.availability("t") == bifolio.Availability("day", 20240130, 20240207, [], NOON, [])
    assert before.availability() == found
    first, *_, last = store.history()
    assert (first.trigger, last.trigger, last.version) == (None, "schedule", version)
    assert "20240202" in last.operation


def test_a_replace_swaps_its_partitions_or_nothing(store):
    store.create_table("t", partition_by=["day"])
    store.commit([store.stage("t", days(1, 2))])
    store.append("t", days(2, 3))
    store.replace("t", pl.DataFrame(days(1, value=7)), partitions={"day": [1, 2]})
    assert rows(store) == [(1, 7), (3, 0)]
    assert store.history()[-1].trigger == "person"

    def batches():
        yield from days(1).to_batches()
        raise KeyError("the source broke")

    with pytest.raises(KeyError):
        store.replace("t", pa.RecordBatchReader.from_batches(days().schema, batches()), {})
    with pytest.raises(bifolio.InvalidInputError, match=r"day \[3\], which wasn't chosen"):
        store.replace("t", days(1, 3), {"day": 1})
    assert rows(store) == [(1, 7), (3, 0)]
    store.replace("t", days(9), {})
    assert rows(store) == [(9, 0)]


@pytest.fixture
def regions(store):
    store.create_table("t", ["region", "day"], required=["region"])
    store.append("t", days(1, 4, 2, region=["eu", "eu", "us"]))
    return store


def test_each_value_of_a_required_column_has_its_own_availability(regions):
    regions.declare_valid_through("t", NOON, {"region": "eu"})
    found = regions.availability("t")
    assert (found.holes, found.valid_through) == ([(3, 3)], None)
    assert [
        (values, (own.min, own.max, own.holes, own.valid_through)) for values, own in found.groups
    ] == [
        ({"region": "eu"}, (1, 4, [(2, 3)], NOON)),
        ({"region": "us"}, (2, 2, [], None)),
    ]
    regions.declare_valid_through("t", NOON)
    assert regions.availability("t").valid_through == NOON


def test_every_reader_has_to_constrain_a_required_column(regions, db):
    table, eu = regions.table("t"), {"region": "eu"}
    db.register("t", table.to_dataset())
    db.register("eu", table.to_dataset(partitions=eu))
    for read in [
        lambda: table.read(filter="day = 1"),
        lambda: regions.replace("t", days(1, region=["eu"]), {"day": 1}),
        lambda: table.to_dataset().count_rows(),
        lambda: db.sql("FROM t WHERE region = 'eu' OR day = 2").fetchall(),
        lambda: table.to_polars().filter(pl.col("day") == 1).collect(),
    ]:
        with pytest.raises(Exception, match='"region" is required'):
            read()
    assert [
        len(table.read(partitions=eu)),
        len(table.read(filter=[("region", "==", "eu")])),
        table.to_dataset().count_rows(pc.field("region") == "eu"),
        pickle.loads(pickle.dumps(table.to_dataset(partitions=eu))).count_rows(),
        len(db.sql("FROM t WHERE region IN ('eu', 'jp')").fetchall()),
        len(db.sql("FROM eu").fetchall()),
        len(table.to_polars().filter(pl.col("region").is_in(["eu"])).head(9).collect()),
        len(table.to_polars(partitions=eu).collect()),
    ] == [2] * 8


def test_new_tables_get_the_defaults(store):
    store.set_defaults({"day": "categorical", "region": None}, required=["day"])
    assert store.defaults() == bifolio.Defaults({"day": "categorical", "region": None}, ["day"])
    store.append("appended", days(1, region=["eu"]))
    store.create_table("created")
    store.create_table("plain", partition_by=[], schema=days().schema)
    for name in ["appended", "created"]:
        assert (
            bifolio.Defaults(store.table(name).partition_by, store.table(name).required)
            == store.defaults()
        )
    assert (store.table("plain").partition_by, store.table("plain").schema) == ({}, days().schema)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda store: store.create_table("u", "day"), "must be a list"),
        (lambda store: store.create_table("u", {"day": "week"}), "no kind of partition"),
        (lambda store: store.create_table("u", ["day"], ["region"]), "has to be in partition_by"),
        (lambda store: store.create_table("t", ["day"]), "is partitioned by"),
        (lambda store: store.replace("t", days(), None), "must be a dict"),
        (lambda store: store.replace("t", days(), {}, trigger="cron"), "schedule"),
        (lambda store: store.declare_valid_through("t", dt.datetime.now()), "time zone"),
        (lambda store: store.table("t").read(partitions={"region": "", "day": (1, 3)}), "Between"),
        (lambda store: store.table("t").read(partitions={"region": "", "day": 1.0}), "no string"),
        (lambda store: store.table("t").read(partitions={"region": "", "day": 2**64}), "too large"),
        (lambda store: store.table("t").read(partitions={"region": 1}), "not a string"),
        (lambda store: store.table("t").read(partitions={"region": "", "value": 1}), "not among"),
    ],
)
def test_bad_input_names_the_cause(regions, call, message):
    with pytest.raises(bifolio.InvalidInputError, match=message):
        call(regions)
