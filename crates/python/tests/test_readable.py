"""What a file, a dataset and a store's table all do, and do alike."""

import pickle
from html.parser import HTMLParser

import numpy as np
import pyarrow as pa
import pytest

import bifolio


@pytest.fixture(params=["file", "dataset", "table"])
def stored(request, tmp_path):
    def store_and_open(table):
        if request.param == "file":
            bifolio.write(table, tmp_path / "t.bfo")
            return bifolio.open(tmp_path / "t.bfo")
        if request.param == "dataset":
            bifolio.write_dataset(table, tmp_path, file_rows=len(table) // 7 + 1)
            return bifolio.dataset(tmp_path)
        with bifolio.Store(tmp_path) as store:
            for batch in table.to_batches(len(table) // 7 + 1):
                store.append("t", batch)
                store.flush()
        return bifolio.Store(tmp_path, read_only=True).table("t")

    return store_and_open


@pytest.fixture
def data(stored, table):
    return stored(table)


def test_rows_by_number(data, table):
    rows = [4999, 3, 2500, 3, 714, 715]
    assert len(data) == 5000
    assert (data[715], data[-1]) == tuple(table.take([715, 4999]).to_pylist())
    assert data.take(rows) == data.take(np.array(rows)) == table.take(rows)
    assert data.take(rows, ["name"]) == table.select(["name"]).take(rows)
    assert data.take([]) == table.slice(0, 0)
    assert data.read(rows=range(700, 1500)) == table.slice(700, 800)
    assert data.head(800) == table.slice(0, 800)
    with pytest.raises(bifolio.InvalidInputError, match="row 5000 is out of range"):
        data.take([5000])


def test_row_numbers_lead_back_to_the_rows(data):
    found = data.read(["name"], "user.age = 3", range(700, 5000), limit=20, row_numbers=True)
    assert found.column_names == ["name", "_row"]
    assert found["_row"].to_pylist() == list(range(723, 5000, 90))[:20]
    assert data.take(found["_row"], ["name"]) == found.select(["name"])


def test_a_selection_has_only_its_columns_and_survives_pickling(data, table):
    narrow = pickle.loads(pickle.dumps(data.select(["name", "id"])))
    expected = table.select(["name", "id"])
    assert type(narrow) is type(data)
    assert (narrow.schema, narrow.read()) == (expected.schema, expected)
    assert narrow[8] == {"name": "name 8", "id": 8}
    assert narrow.select(["id"]).take([9]).to_pydict() == {"id": [9]}
    with pytest.raises(bifolio.Error, match="user"):
        narrow.read(["user"])


def test_other_libraries_take_it(data, table):
    assert pa.table(data) == table
    assert data.to_pandas().equals(table.to_pandas())
    assert data.to_polars().select("id").sum().collect().item() == sum(range(5000))


def test_a_pyarrow_dataset_takes_only_the_rows_asked_for(stored):
    noise = pa.table({"n": np.random.default_rng(0).integers(1 << 62, size=1_000_000)})
    data = stored(noise)
    assert data.to_dataset().take([999_999, 5]) == noise.take([999_999, 5])
    assert data.io_stats().bytes < data.size / 10


def test_users_text_stays_text_in_a_notebook(stored):
    text = "<script>alert('&')</script>"
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(stored(pa.table({text: [text], "nested": [{text: 1}]}))._repr_html_())
    assert tags == {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert texts.count(text) == 2
