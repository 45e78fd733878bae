"""`to_dataset`, through DuckDB and through pyarrow, against the same rows in memory."""

import datetime as dt
import pickle
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pytest
from awkward import ODD_NAME, ROWS, START, TABLE, bytes_read

import bifolio

QUOTED = '"' + ODD_NAME.replace('"', '""') + '"'
# Each keeps rows that lie close together.
SELECTIVE = [
    "id = 7",
    "id BETWEEN 100 AND 120 OR id = 19",
    "id IN (1, 5, 300, 77)",
    "id < 50 AND word LIKE '%0'",
    "id < 50 AND f > 0",
    "big > 18446744073709551600",
    "rising < 3",
    "price <= 0.25",
    "word = 'w001'",
    "view IN ('w001', 'w002')",
    "view < 'w001'",
    "kind = 'w003'",
    "day = DATE '2024-04-12' AND id < 19000",
    "oslo < TIMESTAMPTZ '2024-03-30 02:00:00+01'",
    "naive <= '2024-03-30 00:10:00'",
    "user.age = 1",
    'user."a.b" < 30',
    '"user.age" > 19990',
    f"{QUOTED} = 3",
]
OTHERS = [
    *(
        f"{column} {operator} {value}"
        for column, kind in [("f", "DOUBLE"), ("f4", "FLOAT")]
        for operator in ["=", "<>", "<", ">="]
        for value in ["0", "0.1", f"'nan'::{kind}"]
    ),
    "f IN (0, 1.5)",
    "rising > 4990",
    "n NOT IN (1, 7)",
    "n IS NULL",
    "n IS DISTINCT FROM 2",
    "flag",
    "NOT flag",
    "kind IS NULL OR id = 3",
    "view NOT IN ('w001', 'w002')",
    "user IS NULL",
    "user.age IS NULL",
    "tags IS NOT NULL",
    "nanos > TIMESTAMPTZ '2024-04-12 20:00:00+00'",
    "day < DATE 'infinity'",
    "id > 1000000",
    "word = 'x''; DROP TABLE t'",
]


@pytest.fixture
def both(db, source):
    """`memory` is DuckDB's own copy, so that no code of pyarrow's filters it."""
    db.register("t", source.to_dataset())
    db.register("rows", TABLE)
    db.execute("CREATE TABLE memory AS FROM rows")
    return lambda query: (db.sql(query.format("t")), db.sql(query.format("memory")))


def test_duckdb_gives_what_it_does_in_memory(both):
    for condition in SELECTIVE + OTHERS:
        ours, expected = both(f"SELECT id, view, kind FROM {{}} WHERE {condition} ORDER BY id")
        assert ours.fetchall() == expected.fetchall(), condition
    for query in [
        "SELECT count(*) FROM {}",
        "SELECT COLUMNS(*)::VARCHAR FROM {} WHERE id % 1000 < 9 ORDER BY id",
        "SELECT kind, sum(price) FROM {} GROUP BY ALL ORDER BY ALL",
        "SELECT a.id FROM {0} a JOIN {0} b ON a.id = b.n WHERE b.id < 9 ORDER BY 1",
    ]:
        ours, expected = both(query)
        assert ours.fetchall() == expected.fetchall() != [], query


def test_duckdb_reads_only_the_columns_and_rows_that_it_needs(db, source):
    db.register("t", source.to_dataset())

    def cost(query):
        found, read = bytes_read(source, lambda: db.sql(query).fetchall())
        assert found, query
        return read

    whole = cost("SELECT noise FROM t")
    assert cost("SELECT id, price FROM t") < whole / 10
    # With an older pyarrow, DuckDB hands over no filter on a dictionary column.
    kept_by_duckdb = ["kind = 'w003'"] if int(pa.__version__.split(".")[0]) < 26 else []
    for condition in [each for each in SELECTIVE if each not in kept_by_duckdb]:
        assert cost(f"SELECT noise FROM t WHERE {condition}") < whole / 5, condition


f, field = pc.field("f"), pc.field
EXPRESSIONS = [
    field("id") > 19_990.5,
    pc.scalar(5) >= field("id"),
    ~(f > 0),
    ~((f <= 0) | (field("n") == 1)),
    f == float("nan"),
    f != float("nan"),
    f.is_null(nan_is_null=True),
    f.isin([0.0]),
    ~f.isin([0.0]),
    f.isin([float("nan"), 1.5]),
    field("f4") == 0.1,
    field("f4").isin([0.1]),
    field("n").isin([1, None]),
    field("n").isin(pa.nulls(1)),
    field("id").isin(range(0, 9000, 7)),
    field("nanos").isin(TABLE["nanos"].take([*range(0, 900, 9)]).chunk(0)),
    field("day").isin([dt.date(2024, 4, 1), None]),
    field("word").isin(["w001", None]),
    ~field("n").isin([1]),
    ~field("n").isin([1, None]),
    ~(field("n") == pa.scalar(None, pa.int8())),
    ~((field("id") * 2 > 10) & (field("n") == 1)),
    pc.if_else(field("flag"), field("id") < 5, field("n") == 2),
    ~pc.if_else(field("flag"), field("id") < 5, field("n") == 2),
    pc.starts_with(field("word"), "w01"),
    pc.starts_with(field("word"), "W01", ignore_case=True),
    field("nanos") < pa.scalar(START + dt.timedelta(hours=1), pa.timestamp("s", "UTC")),
    field("user", "a.b") < 9,
    field(0) < 9,
    field("id") < field("user.age"),
    pc.scalar(False),
    reduce(lambda left, right: left | right, (field("id") == row for row in range(300))),
    reduce(lambda inner, row: (field("id") != row) & (inner | (f < 0)), range(150), f > 1),
]


def test_pyarrow_gives_what_it_does_in_memory(source):
    dataset = source.to_dataset()
    memory = ds.dataset(TABLE.drop_columns(["view", "tags"]))
    for expression in EXPRESSIONS:
        expected = memory.to_table(["id", "user.age"], expression)
        assert dataset.to_table(["id", "user.age"], expression) == expected, expression
        assert dataset.count_rows(expression) == len(expected)


def test_the_rest_of_a_datasets_methods(source, tmp_path):
    dataset = source.to_dataset()
    with_nans = ["f", "f4", "rising"]
    expected = TABLE.cast(dataset.schema).drop_columns(with_nans)
    assert dataset.to_table().drop_columns(with_nans).to_pylist() == expected.to_pylist()
    assert dataset.count_rows() == ROWS
    later = dataset.filter(field("id") >= 10)
    assert later.head(2, {"twice": field("id") * 2}).to_pydict() == {"twice": [20, 22]}
    assert later.take([1], ["id"], field("n") == 1).to_pydict() == {"id": [16]}
    assert max(map(len, dataset.to_batches(["id"], batch_size=999))) == 999
    bifolio.write(later, tmp_path / "copy.bfo")
    assert len(bifolio.open(tmp_path / "copy.bfo")) == ROWS - 10


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda dataset: dataset.to_table(["nope"]), "nope"),
        (lambda dataset: dataset.to_table("id"), "must be a list"),
        (lambda dataset: dataset.scanner(filter="id > 3"), "expressions"),
        (lambda dataset: dataset.to_table(filter=field("id") == "x"), "no kernel"),
        (lambda dataset: dataset.sort_by("id"), "to_table"),
        (lambda dataset: dataset.get_fragments(), "to_table"),
        (lambda dataset: ds.Scanner.from_dataset(dataset), "to_table"),
        (lambda dataset: ds.dataset(TABLE.select([0])).join(dataset, "id"), "to_table"),
    ],
)
def test_what_a_dataset_cannot_do_is_refused(file, call, message):
    with pytest.raises(bifolio.InvalidInputError, match=message):
        call(file.to_dataset())


def test_a_union_of_datasets_fails_rather_than_lose_rows(file):
    with pytest.raises(OSError, match="to_table"):
        ds.UnionDataset(file.schema, [file.to_dataset()]).to_table()


def test_views_and_runs_at_any_depth_leave_pushdown_on(db, path, monkeypatch):
    text = pa.array(["a", None, "c"], pa.string_view())
    table = pa.table(
        {
            "id": [1, 2, 3],
            "runs": pc.run_end_encode(pa.array(["x", "x", None])),
            "lists": pa.array([[1], None, [2, 3]], pa.list_view(pa.int8())),
            "entries": pa.DictionaryArray.from_arrays([2, 1, 0], text),
            "inside": pa.StructArray.from_arrays([text.cast(pa.binary_view())], ["bytes"]),
            "map": pa.array([[("k", "v")], [], None], pa.map_(pa.string_view(), pa.string_view())),
            "": [4, 5, 6],
        }
    )
    bifolio.write(table, path)
    dataset = pickle.loads(pickle.dumps(bifolio.open(path).to_dataset()))
    assert dataset.to_table(filter=field("id") > 1).to_pylist() == table.slice(1).to_pylist()
    filters, scanner = [], dataset.scanner

    def spy(_, **query):
        filters.append(query["filter"])
        return scanner(**query)

    monkeypatch.setattr(type(dataset), "scanner", spy)
    assert db.sql("SELECT lists, #7 FROM dataset WHERE id = 3").fetchall() == [([2, 3], 6)]
    assert filters[-1] is not None


def test_a_limit_stops_the_reading_and_damage_is_an_error(db, path):
    bifolio.write(pa.table({"noise": pa.chunked_array([TABLE["noise"].chunk(0)] * 20)}), path)
    file = bifolio.open(path, threads=1)
    assert len(file.to_dataset().head(5)) == 5
    assert file.io_stats().bytes < file.size / 2

    path.write_bytes(path.read_bytes().replace(TABLE["noise"][9].as_py(), bytes(100)))
    db.register("t", bifolio.open(path).to_dataset())
    with pytest.raises(Exception, match="checksum"):
        db.sql("SELECT max(noise) FROM t").fetchall()
