"""Files and a store that the first release wrote, which every later one has to read."""

import hashlib
import shutil
from collections import Counter

import pandas as pd
import polars as pl
import polars.testing
import pyarrow as pa
import pytest
from golden_rows import ALIKE, DIFFERING, GOLDEN

import bifolio


@pytest.fixture
def store(tmp_path):
    with bifolio.Store(shutil.copytree(GOLDEN / "store", tmp_path / "store")) as store:
        yield store


def assert_holds(source, name, appends):
    """It has these of the known rows, and their library makes the same frame of them."""
    parts = [ALIKE[name](first) for first in range(appends)]
    if name == "pandas":
        pd.testing.assert_frame_equal(source.read().to_pandas(), pd.concat(parts))
    elif name == "polars":
        polars.testing.assert_frame_equal(source.to_polars().collect(), pl.concat(parts))
    else:
        assert source.read().equals(pa.concat_tables(parts), check_metadata=True)


def test_nothing_was_rewritten_or_dropped():
    digest = hashlib.sha256()
    for path in sorted([*GOLDEN.glob("*.bfo"), *GOLDEN.glob("store/*/*")]):
        digest.update(path.relative_to(GOLDEN).as_posix().encode())
        digest.update(path.read_bytes())
    assert digest.hexdigest()[:16] == "b084928d6a4adcec"


@pytest.mark.parametrize("name", ALIKE)
def test_a_file_gives_its_frame(name):
    file = bifolio.open(GOLDEN / f"{name}.bfo")
    assert file.verify() == []
    assert_holds(file, name, 1)


@pytest.mark.parametrize("name", ALIKE)
def test_a_table_gives_its_frame_and_takes_more_of_it(store, name):
    assert store.table(name).num_files == 2
    assert_holds(store.table(name), name, 3)
    store.append(name, ALIKE[name](3))
    store.flush()
    assert store.compact(name).written == 1
    store.vacuum(retain=0)
    assert store.verify() == []
    assert_holds(store.table(name), name, 4)


def test_an_append_with_fewer_categories_leaves_the_earlier_rows_their_order(store):
    rows = ALIKE["pandas"](3)
    store.append("pandas", rows.assign(size=pd.Categorical(["large", "large"], ordered=True)))
    first = store.table("pandas").take([0])["size"].chunk(0)
    assert first.dictionary.to_pylist() == ["small", "medium", "large"]


@pytest.mark.parametrize("appended", [["huge"], ["medium", "large", "huge"]])
@pytest.mark.parametrize("size", ["small", "huge"])
def test_an_earlier_row_takes_its_own_categories_and_later_ones(store, appended, size):
    sizes = pd.Categorical(["huge", "huge"], appended, ordered=True)
    store.append("pandas", ALIKE["pandas"](3).assign(size=sizes))
    assert store.update("pandas", {"size": size}, where="count = 0") == 1
    assert store.table("pandas").read(filter="count = 0")["size"].to_pylist() == [size]


@pytest.mark.parametrize("name", DIFFERING)
def test_appends_that_differ_in_metadata_keep_their_values(store, name):
    _, values = DIFFERING[name]
    assert store.verify() == []
    assert Counter(store.table(name).read()["x"].to_pylist()) == Counter(values)
    store.flush()
    store.compact(name)
    store.vacuum(retain=0)
    assert Counter(store.table(name).read()["x"].to_pylist()) == Counter(values)
