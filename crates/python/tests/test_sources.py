"""What people already hold: file objects, dicts, generators and Hugging Face datasets."""

import io
from datetime import UTC, date, datetime, time

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import bifolio


def test_a_bytes_io_is_written_and_read(table):
    buffer = io.BytesIO()
    bifolio.write(table, buffer)
    assert bifolio.open(buffer).take([4000, 1]) == table.take([4000, 1])
    assert not buffer.closed


def test_an_open_file_and_a_file_url_are_written_and_read(table, tmp_path):
    path = tmp_path / "a b%.bfo"
    with path.open("wb") as file:
        bifolio.write(table, file)
    assert bifolio.open(path.as_uri()).read() == table
    bifolio.write(table.slice(0, 3), path.as_uri())
    with path.open("rb") as file:
        assert bifolio.open(file).read() == table.slice(0, 3)


def test_an_fsspec_file_is_written_and_read(table):
    fsspec = pytest.importorskip("fsspec")
    with fsspec.open("memory://t.bfo", "wb") as file:
        bifolio.write(table, file)
    with fsspec.open("memory://t.bfo") as file:
        assert bifolio.open(file).read() == table


def test_what_a_file_object_raises_is_told(table):
    class Failing(io.BytesIO):
        def read(self, *_):
            raise ZeroDivisionError("its own words")

        write = read

    with pytest.raises(bifolio.StorageError, match="ZeroDivisionError: its own words"):
        bifolio.write(table, Failing())
    with pytest.raises(bifolio.StorageError, match="ZeroDivisionError: its own words"):
        bifolio.open(Failing(bytes(1000)))
    with pytest.raises(bifolio.InvalidTypeError, match="binary"):
        bifolio.write(table, io.StringIO())


def test_dicts_keep_keys_that_the_first_lacks(path):
    rows = [{"id": 1}, {"id": 2, "name": "b"}]
    for source in (rows, iter(rows)):
        bifolio.write(source, path)
        assert bifolio.open(path).read().to_pydict() == {"id": [1, 2], "name": [None, "b"]}


def test_a_key_that_comes_late_in_a_generator_is_refused(path):
    rows = ({"id": row} | ({"late": 1} if row == 15_000 else {}) for row in range(20_000))
    with pytest.raises(bifolio.InvalidInputError, match="late"):
        bifolio.write(rows, path)
    assert not path.exists()


def test_a_generator_of_batches_tables_or_frames(table, path):
    bifolio.write((batch for batch in table.to_batches(700)), path)
    assert bifolio.open(path).read() == table
    frames = (table.select(["id"]).slice(at, 700).to_pandas() for at in range(0, 5000, 700))
    bifolio.write(frames, path)
    assert bifolio.open(path).read()["id"] == table["id"]


def test_a_hugging_face_dataset_keeps_its_features_and_its_order(tmp_path):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        label=datasets.ClassLabel(names=["cat", "dog"]), grid=datasets.Array2D((1, 2), "int32")
    )
    rows = {"label": [0, 1, 1], "grid": [[[row, 0]] for row in range(3)]}
    chosen = datasets.Dataset.from_dict(rows, features).select([2, 0])
    for name, source in {"mapped": chosen, "streamed": chosen.to_iterable_dataset()}.items():
        bifolio.write_dataset(source, tmp_path / name, file_rows=1)
        back = datasets.Dataset(pa.table(bifolio.dataset(tmp_path / name)))
        assert (back.features, back.to_list()) == (features, chosen.to_list())


def test_dicts_keep_their_nanoseconds(path):
    moment = pd.Timestamp("2024-01-01 00:00:00.123456789")
    rows = [{"at": moment, "spans": [pd.Timedelta(1500)], "event": {"at": moment, "id": 1}}, {}]
    bifolio.write(rows, path)
    assert bifolio.open(path)[0] == rows[0]


@pytest.mark.parametrize(
    "values",
    [
        [date(2024, 1, 1), datetime(2024, 1, 2, 13, 30)],
        [datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)],
        [[datetime(2024, 1, 1)], [5]],
        [time(12, tzinfo=UTC)],
        [np.float16(1.5), 3],
        [2.5, True],
        [1, np.True_],
        [np.str_("text"), b"bytes"],
        [[2.5], [np.True_]],
        ["text", b"bytes"],
        [{"items": [1, np.float16(1.5)]}],
    ],
)
def test_dicts_whose_values_would_change_are_refused(path, values):
    with pytest.raises(bifolio.Error, match="column 'odd'"):
        bifolio.write([{"odd": value} for value in values], path)


def test_a_writer_takes_a_page_without_rows(path):
    with bifolio.FileWriter(path, pa.schema({"id": pa.int64()})) as writer:
        for page in ([{"id": 1}], [], iter([])):
            writer.write(page)
    assert len(bifolio.open(path)) == 1
