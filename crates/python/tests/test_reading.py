import numpy as np
import pyarrow as pa
import pytest

import bifolio


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize("profile", ["balanced", "compact"])
def test_reads_what_was_written(table, path, mmap, profile):
    bifolio.write(table, str(path), profile=profile, threads=2)
    file = bifolio.open(str(path), mmap=mmap, threads=1)
    assert file.num_rows == 5000
    assert file.schema.equals(table.schema, check_metadata=True)
    assert file.read().equals(table, check_metadata=True)
    assert file.read(["name", "id"], rows=range(10, 30)) == table.select([1, 0]).slice(10, 20)
    assert file.read(limit=3) == table.slice(0, 3)
    assert file.read(rows=range(0)) == table.slice(0, 0)


def test_scan_streams_batches_of_the_size_asked_for(file, table):
    reader = file.scan(batch_size=2000)
    assert isinstance(reader, pa.RecordBatchReader)
    batches = list(reader)
    assert [len(batch) for batch in batches] == [2000, 2000, 1000]
    assert pa.Table.from_batches(batches) == table


@pytest.mark.parametrize(
    "convert",
    [
        list,
        pa.array,
        np.array,
        lambda rows: np.array(rows, np.uint64),
        lambda rows: np.array(rows, np.int16),
        lambda rows: np.array(rows, ">i8"),
        lambda rows: np.repeat(rows, 2)[::2],
    ],
)
def test_take_accepts_lists_and_arrays(file, table, convert):
    rows = [4999, 3, 3, 0]
    assert file.take(convert(rows)) == table.take(rows)


def test_columns_are_named_by_path_position_or_steps(file):
    city = {"user": {"home": {"city": "c1"}}}
    for column in ["user.home.city", ("user", "home", "city"), (2, 1, 0)]:
        assert file.take([1], columns=[column]).to_pylist() == [city]
    assert file.take([1], columns=[0]).to_pylist() == [{"id": 1}]


def test_strings_come_in_the_layout_asked_for(file, table):
    layouts = {"view": pa.string_view(), "dictionary": pa.dictionary(pa.int32(), pa.string())}
    for layout, kind in layouts.items():
        names = file.read(["name"], strings=layout)["name"]
        assert (names.type, names.to_pylist()) == (kind, table["name"].to_pylist())


def test_io_stats_count_a_lookup(path):
    # A tiny page would be kept with its header, and need no read.
    noise = np.random.default_rng(0).integers(1 << 62, size=(4, 5000))
    bifolio.write(pa.table(list(noise), list("abcd")), path)
    file = bifolio.open(path)
    file.read()
    before = file.io_stats()
    file.take([17])
    assert file.io_stats().requests == before.requests + 4
    assert file.io_stats().bytes > before.bytes


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda file: file.read(["nope"]), 'no column "nope"'),
        (lambda file: file.read("id"), "must be a list"),
        (lambda file: file.read(rows=range(5001)), "5000 rows"),
        (lambda file: file.read(rows=range(0, 9, 2)), "step of 1"),
        (lambda file: file.take([5000]), "row 5000"),
        (lambda file: file.take(np.array([-1])), "row -1"),
        (lambda file: file.take([1.5]), "no row number"),
        (lambda file: file.take([True]), "no row number"),
        (lambda file: file.scan(strings="rope"), "rope"),
    ],
)
def test_bad_arguments_name_the_cause(file, call, message):
    with pytest.raises(bifolio.InvalidInputError, match=message):
        call(file)


def test_bad_files_raise_our_errors(file, path):
    with pytest.raises(FileNotFoundError, match=r"gone\.bfo") as missing:
        bifolio.open(path.with_name("gone.bfo"))
    assert isinstance(missing.value, bifolio.Error)

    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    with pytest.raises(bifolio.CorruptionError, match=r"test\.bfo.*checksum"):
        bifolio.open(path).scan().read_all()

    path.write_bytes(b"id,name\n")
    with pytest.raises(bifolio.CorruptionError, match="not a Bifolio file"):
        bifolio.open(path)


def test_other_threads_run_meanwhile(server, table):
    """The server needs the GIL to answer."""
    assert bifolio.open(server.url, storage_options=dict(server.options)).read() == table


def test_reprs_say_what_and_where(file, table, path):
    assert repr(file) == f'<bifolio.File "{path}": 5000 rows, {path.stat().st_size} bytes>'
    assert repr(file) in repr(file.to_dataset())
    assert str(path) in repr(bifolio.FileWriter(path, table.schema))
    with bifolio.Store(path.parent / "store") as store:
        store.append("t", table)
        assert str(path.parent / "store") in repr(store)
        assert repr(store.table("t")).startswith('<bifolio.Table "t": 5000 rows')


def test_a_closed_file_is_refused_and_its_scans_go_on(file, table):
    with file as same:
        scan = same.scan(batch_size=100)
    file.close()
    with pytest.raises(bifolio.InvalidInputError, match=r"test\.bfo: the file is closed"):
        file.take([0])
    assert scan.read_all() == table


def test_a_tilde_is_the_home_folder(table, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    bifolio.write(table, "~/a.bfo")
    bifolio.Store("~/store").close()
    assert bifolio.open("~/a.bfo").read() == table
    assert sorted(each.name for each in tmp_path.iterdir()) == ["a.bfo", "store"]
