import datetime as dt
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import bifolio


@pytest.mark.parametrize(
    "terms",
    [
        [("id", ">=", 4990)],
        [("id", "<", 100), ("name", "==", "name 3")],
        [("name", "in", {"name 1", "name 2"}), ("id", "not in", [1, 2])],
        [[("id", "=", 1)], [("id", ">", 4997), ("name", "!=", "name 38")]],
    ],
)
def test_tuples_mean_what_they_do_in_pyarrow(file, table, terms):
    expected = table.filter(pq.filters_to_expression(terms))
    assert len(expected) > 0
    assert file.read(filter=terms) == expected
    assert file.scan(["id"], terms).read_all() == expected.select(["id"])


def test_sql_reaches_into_structs(file):
    found = file.read(["id"], "user.home.city = 'c1' AND user.age BETWEEN 1 AND 4 AND id < 100")
    assert found["id"].to_pylist() == [1, 4, 91, 94]


NOON = dt.datetime(2024, 6, 1, 12)
NOON_SECONDS = int(NOON.replace(tzinfo=dt.UTC).timestamp())


@pytest.mark.parametrize(
    ("values", "constant"),
    [
        (pa.array([False, True]), True),
        (pa.array([0, 2**64 - 1], pa.uint64()), 2**64 - 1),
        (pa.array([1, 2], pa.int8()), np.float32(2)),
        (pa.array([1.0, 2.0]), np.int64(2)),
        (pa.array([Decimal("0.09"), Decimal("0.10")]), 0.1),
        (pa.array([Decimal("0.09"), Decimal("100")]), Decimal("1E+2")),
        (pa.array([b"", b"\xff"]), b"\xff"),
        (pa.array([dt.date(2024, 5, 31), NOON.date()]), NOON.date()),
        (pa.array([0, NOON_SECONDS], pa.timestamp("s")), NOON),
        (pa.array([0, NOON_SECONDS], pa.timestamp("s", "UTC")), NOON.replace(tzinfo=dt.UTC)),
        (pa.array([0, NOON_SECONDS - 7200], pa.timestamp("s", "Europe/Oslo")), NOON),
        (pa.array([0, 1], pa.timestamp("ns")), np.datetime64(1, "ns")),
        (pa.array([0, 43_200], pa.time32("s")), NOON.time()),
        (pa.array([0, 1500], pa.duration("ms")), dt.timedelta(seconds=1.5)),
        (pa.array(["a", "b"]).dictionary_encode(), pa.scalar("b")),
    ],
)
def test_python_values_compare_by_value(path, values, constant):
    bifolio.write(pa.table({"x": values, "row": [0, 1]}), path)
    for operator, rows in [("==", [1]), ("<", [0]), (">", [])]:
        found = bifolio.open(path).read(["row"], [("x", operator, constant)])
        assert found["row"].to_pylist() == rows


def test_floats_compare_as_in_pyarrow(path):
    values = [float("nan"), -0.0, 0.0, 1.0, float("inf"), None]
    table = pa.table({"x": values, "row": range(6)})
    bifolio.write(table, path)
    for operator, kernel in [("==", pc.equal), ("!=", pc.not_equal), (">=", pc.greater_equal)]:
        for value in values[:-1]:
            found = bifolio.open(path).read(filter=[("x", operator, value)])
            assert found["row"] == table.filter(kernel(table["x"], value))["row"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ([("id", "==", "7")], r'"id".*Int64.*"7"'),
        ([("id", "~", 7)], "no operator"),
        ([("name", "in", "abc")], "collection"),
        ([("id", "==", object())], "can't compare"),
        ([("id", "==", [1])], "can't compare"),
        ([("id", 7)], "column, operator, value"),
        (pc.field("id") > 1, "SQL text or a list"),
        ("id >", "not valid SQL"),
    ],
)
def test_bad_filters_name_the_cause(file, terms, message):
    with pytest.raises(bifolio.InvalidInputError, match=message):
        file.read(filter=terms)
