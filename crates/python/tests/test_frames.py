"""What other libraries hold goes in as it is."""

import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from polars.testing import assert_frame_equal

import bifolio

ROWS = {"id": [1, 2, 3], "name": ["a", None, "c"]}
QUERY = "FROM (VALUES (1, 'a'), (2, NULL), (3, 'c')) AS rows(id, name)"


class OneBatch:
    def __arrow_c_array__(self, requested_schema=None):
        return pa.record_batch(ROWS).__arrow_c_array__(requested_schema)


@pytest.mark.filterwarnings("ignore:Arrow output on a DB-API result")
@pytest.mark.parametrize(
    "make",
    [
        lambda db: pd.DataFrame(ROWS),
        lambda db: pl.DataFrame(ROWS),
        lambda db: pl.LazyFrame(ROWS),
        lambda db: db.sql(QUERY),
        lambda db: db.execute(QUERY),
        lambda db: ds.dataset(pa.table(ROWS)),
        lambda db: OneBatch(),
    ],
)
def test_every_way_in_takes_every_kind_of_rows(db, make, path):
    bifolio.write(make(db), path)
    file = bifolio.open(path)
    assert file.read().to_pydict() == ROWS
    with bifolio.FileWriter(path, file.schema) as writer:
        writer.write(make(db))
    assert bifolio.open(path).read().to_pydict() == ROWS
    with bifolio.Store(path.parent / "store") as store:
        store.append("appended", make(db))
        store.commit([store.stage("staged", make(db))])
        assert [store.table(name).read().to_pydict() for name in store.tables()] == [ROWS, ROWS]


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(3),
        pd.RangeIndex(10, 40, 10, name="tens"),
        pd.Index([7, 3, 5]),
        pd.date_range("2024-03-30", periods=3, tz="Europe/Oslo", name="at"),
        pd.CategoricalIndex(["x", "y", "x"], categories=["y", "x", "z"]),
        pd.MultiIndex.from_arrays([["a", "a", "b"], [1, 2, 1]], names=["letter", None]),
    ],
)
def test_a_pandas_frame_comes_back_with_its_index_and_categories(path, index):
    columns = {
        "size": pd.Categorical(["low", None, "high"], ["low", "unused", "high"], ordered=True),
        "code": pd.Categorical([30, 10, 30], [30, 20, 10]),
        "count": pd.array([1, None, 3], "Int16"),
        "month": pd.period_range("2024-01", periods=3, freq="M"),
        "text": ["a", None, "c"],
    }
    frame = pd.DataFrame(columns, index)
    bifolio.write(frame, path)
    with bifolio.Store(path.parent / "store") as store:
        store.append("t", frame)
        in_log = store.table("t")
    for source in [bifolio.open(path), in_log, store.table("t")]:
        pd.testing.assert_frame_equal(source.read().to_pandas(), frame, check_freq=False)


def test_a_polars_frame_comes_back_with_its_types(path):
    frame = pl.DataFrame(
        [
            pl.Series("enum", ["b", None], pl.Enum(["b", "a"])),
            pl.Series("category", ["x", "y"], pl.Categorical),
            pl.Series("array", [[1, 2], None], pl.Array(pl.Int8, 2)),
            pl.Series("nested", [{"words": ["a" * 20]}, None]),
            pl.Series("nothing", [None, None]),
        ]
    )
    bifolio.write(frame, path)
    assert_frame_equal(bifolio.open(path).to_polars().collect(), frame)


def test_a_query_on_a_file_can_replace_it(db, file, path):
    db.register("t", file.to_dataset())
    bifolio.write(db.sql("SELECT id FROM t WHERE id < 9"), path)
    bifolio.write(bifolio.open(path).to_polars().filter(pl.col("id") > 6), path)
    assert bifolio.open(path).read().to_pydict() == {"id": [7, 8]}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pd.DataFrame({"mixed": [1, "a"]}), "column mixed"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "Duplicate column"),
        (pd.Series([1]), "Series"),
    ],
)
def test_what_has_no_form_as_a_table_is_refused(path, data, message):
    with pytest.raises(bifolio.InvalidInputError, match=message):
        bifolio.write(data, path)
    assert not path.exists()


def test_the_package_imports_no_engine():
    script = "import sys, bifolio; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"duckdb", "pandas", "polars", "pyspark", "pyarrow.dataset"} & set(modules)


def test_our_own_files_and_tables_can_be_written(file, table, tmp_path):
    with bifolio.Store(tmp_path / "store") as store:
        store.append("t", file)
        bifolio.write(store.table("t"), tmp_path / "copy.bfo")
        with pytest.raises(bifolio.InvalidTypeError, match="must be a list of what stage"):
            store.commit(store.stage("t", file))
    assert bifolio.open(tmp_path / "copy.bfo").read() == table
