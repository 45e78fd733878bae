"""A table of the values on which engines tend to differ, and sources that hold it."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa

import bifolio

ROWS = 20_000
START = dt.datetime(2024, 3, 30, tzinfo=dt.UTC)
FLOATS = [float("nan"), -0.0, 0.0, 0.1, 1.5, float("inf"), float("-inf"), None, -2.0]
ODD_NAME = 'it\'s "odd"; --é'


def cycle(values, kind=None):
    return pa.array([values[row % len(values)] for row in range(ROWS)], kind)


def make_table():
    """Most columns rise with the row, so that statistics can rule chunks out."""
    rows, rng = range(ROWS), np.random.default_rng(0)
    words = [None if row % 11 == 0 else f"w{row // 100:03}" for row in rows]
    minutes = [START + dt.timedelta(minutes=row) for row in rows]
    return pa.table(
        {
            "id": pa.array(rows),
            "n": cycle([1, 2, None, -3], pa.int8()),
            "big": pa.array([2**64 - 1 - row for row in rows], pa.uint64()),
            "f": cycle(FLOATS),
            "f4": cycle(FLOATS, pa.float32()),
            "rising": [float("nan") if row == 7 else row / 4 for row in rows],
            "price": pa.array([Decimal(row) / 100 for row in rows], pa.decimal128(9, 2)),
            "flag": pa.array([None if row % 5 == 0 else row < 100 for row in rows]),
            "word": words,
            "view": pa.array(words, pa.string_view()),
            "kind": pa.array(words).dictionary_encode(),
            "day": [minute.date() for minute in minutes],
            "oslo": pa.array(minutes, pa.timestamp("us", "Europe/Oslo")),
            "nanos": pa.array(minutes, pa.timestamp("ns", "UTC")),
            "naive": pa.array(minutes, pa.timestamp("ms")),
            "user": [None if row % 9 == 0 else {"age": row // 200, "a.b": row} for row in rows],
            "user.age": pa.array(reversed(rows)),
            ODD_NAME: pa.array(rows),
            "tags": cycle([["a"], [], None], pa.list_(pa.string_view())),
            "noise": [rng.bytes(100) for _ in rows],
        }
    )


TABLE = make_table()


def write_store(path):
    """Three files, and rows that are still in the log."""
    store = bifolio.Store(path, flush_after=3600)
    for start in range(0, 18_000, 6000):
        store.commit([store.stage("t", TABLE.slice(start, 6000))])
    store.append("t", TABLE.slice(18_000))
    return store


def bytes_read(source, query):
    before = source.io_stats().bytes
    result = query()
    return result, source.io_stats().bytes - before
