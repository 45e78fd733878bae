"""The C library as it is installed: from a C program, and from ctypes with pyarrow's streams."""

import ctypes
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import libraries
import pandas as pd
import pyarrow as pa
import pytest
from every_type import make_table

import bifolio

INVALID_INPUT, CORRUPT, LIMIT_EXCEEDED, NOT_FOUND, IO = 1, 2, 4, 5, 6


class Failure(Exception):
    pass


def strings(texts):
    if texts is None:
        return None
    return (ctypes.c_char_p * (len(texts) + 1))(*(text.encode() for text in texts), None)


def room():
    """Enough for an ArrowSchema or an ArrowArrayStream."""
    return (ctypes.c_uint64 * 16)()


class Library:
    def __init__(self, path):
        self.raw = ctypes.CDLL(str(path))
        self.raw.bifolio_last_error.restype = ctypes.c_char_p
        self.raw.bifolio_version.restype = ctypes.c_char_p

    def call(self, name, *arguments):
        if status := getattr(self.raw, f"bifolio_{name}")(*arguments):
            raise Failure(status, self.raw.bifolio_last_error().decode())

    @contextmanager
    def open(self, path, options=None):
        reader = ctypes.c_void_p()
        self.call("open", bytes(path), strings(options), ctypes.byref(reader))
        try:
            yield reader
        finally:
            self.raw.bifolio_close(reader)

    def stream(self, name, *arguments):
        out = room()
        self.call(name, *arguments, out)
        return pa.RecordBatchReader._import_from_c(ctypes.addressof(out))

    def scan(self, reader, columns=None, filter=None, options=None):
        sql = filter and filter.encode()
        return self.stream("scan", reader, strings(columns), sql, strings(options))

    def take(self, reader, rows, columns=None):
        listed = (ctypes.c_uint64 * len(rows))(*rows)
        return self.stream(
            "take", reader, strings(columns), listed, ctypes.c_size_t(len(rows)), None
        )

    def write(self, path, batches, options=None):
        stream = room()
        batches._export_to_c(ctypes.addressof(stream))
        self.call("write", bytes(path), strings(options), stream)


@contextmanager
def fails(status, message):
    with pytest.raises(Failure, match=message) as failure:
        yield
    assert failure.value.args[0] == status


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    libraries.install("scripts/install-c", prefix)
    return prefix


@pytest.fixture(scope="module")
def c(prefix):
    return Library(next(prefix.glob("lib/*bifolio_c.*")))


def test_the_example_runs_under_address_sanitizer(prefix, tmp_path):
    settings = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib" / "pkgconfig")}
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "bifolio"], env=settings)
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined"]
    source = libraries.ROOT / "crates" / "c" / "examples" / "squares.c"
    paths = [f"-I{pa.get_include()}", f"-Wl,-rpath,{prefix / 'lib'}"]
    program = tmp_path / "squares"
    command = ["cc", *strict, source, "-o", program, *paths, *shlex.split(flags.decode())]
    subprocess.run(command, check=True)

    run = subprocess.run([program], cwd=tmp_path, capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    *results, refusal = run.stdout.splitlines()
    assert results == [
        "5000 rows of number and square",
        "roots of 100 to 150: 10 11 12",
        "squares of 4000, 7 and 7: 16000000 49 49",
    ]
    assert refusal.startswith("refused: ") and "cube" in refusal
    assert bifolio.open(tmp_path / "squares.bfo")[4999] == {"number": 4999, "square": 4999**2}


def test_the_version_is_the_packages(c):
    assert c.raw.bifolio_version().decode() == bifolio.__version__


def test_every_type_comes_back(c, path):
    # pyarrow takes NaN to differ from itself.
    table = make_table(0, 500).drop_columns(["float32", "float64"]).slice(3)
    table = table.replace_schema_metadata({"origin": "a test"})
    c.write(path, table.to_reader(max_chunksize=200), ["profile=compact", "threads=1"])
    assert bifolio.open(path).read().equals(table, check_metadata=True)
    with c.open(path) as reader:
        assert c.scan(reader).read_all().equals(table, check_metadata=True)


def test_the_extension_type_of_a_dictionarys_entries_comes_back(c, path):
    table = pa.table(pd.DataFrame({"bin": pd.cut([1, 5, 9], [0, 4, 10])}))
    c.write(path, table.to_reader())
    schema = room()
    with c.open(path) as reader:
        c.call("schema", reader, schema)
        assert c.scan(reader).read_all().equals(table)
    assert pa.Schema._import_from_c(ctypes.addressof(schema)) == table.schema


def test_threads_share_a_dataset_whose_streams_outlive_it(c, table, tmp_path):
    bifolio.write_dataset(table, tmp_path / "shards", file_rows=900)
    with c.open(tmp_path / "shards") as reader, ThreadPoolExecutor(4) as pool:
        rows = ctypes.c_uint64()
        c.call("num_rows", reader, ctypes.byref(rows))
        taken = pool.map(lambda row: c.take(reader, [row, 0]).read_all(), range(0, 5000, 250))
        assert pa.concat_tables(taken)["id"].to_pylist()[::2] == list(range(0, 5000, 250))
        nothing = c.take(reader, [], ["name"])
        late = c.scan(reader, ["id"], "id >= 4998 OR id = 1")
    assert rows.value == 5000
    assert nothing.read_all().shape == (0, 1)
    assert late.read_all().to_pydict() == {"id": [1, 4998, 4999]}


def test_options_take_effect(c, table, path):
    c.write(path, table.to_reader(), ["index=id", "index=name"])
    bifolio.write(table, path.with_name("same.bfo"), index=["id", "name"])
    assert path.read_bytes() == path.with_name("same.bfo").read_bytes()
    with c.open(path) as reader:
        batches = c.scan(reader, options=["limit=5", "batch_size=2"])
        assert [len(batch) for batch in batches] == [2, 2, 1]
        with fails(INVALID_INPUT, "limit and batch_size"):
            c.scan(reader, options=["threads=1"])
    bifolio.write(pa.table({"large": ["x" * 100_000]}), path)
    with c.open(path, ["max_value_bytes=1000"]) as reader, fails(LIMIT_EXCEEDED, "large"):
        c.take(reader, [0])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("threads", r"options\[0\] must be key=value"),
        ("threads=many", "option threads.*many"),
        ("colour=red", "there is no option"),
        ("storage.aws_region=x", "storage options are for URLs"),
    ],
)
def test_a_wrong_option_is_named(c, table, file, path, option, message):
    with fails(INVALID_INPUT, message), c.open(path, [option]):
        pass
    with fails(INVALID_INPUT, message):
        c.write(path, table.to_reader(), [option])


def test_wrong_arguments_are_named(c, file, path):
    with fails(NOT_FOUND, "absent.bfo"), c.open(path.with_name("absent.bfo")):
        pass
    with fails(INVALID_INPUT, "path is NULL"):
        c.call("open", None, None, room())
    with fails(INVALID_INPUT, "path has invalid utf-8"):
        c.call("open", b"\xff", None, room())
    with fails(INVALID_INPUT, "reader is NULL"):
        c.scan(None)
    with fails(INVALID_INPUT, "batches is NULL"):
        c.call("write", bytes(path), None, None)
    with fails(INVALID_INPUT, "has been released"):
        c.call("write", bytes(path), None, room())
    with c.open(path) as reader:
        with fails(INVALID_INPUT, "out is NULL"):
            c.call("schema", reader, None)
        with fails(INVALID_INPUT, "rows is NULL"):
            c.call("take", reader, None, None, ctypes.c_size_t(1), None, room())
        with fails(INVALID_INPUT, "row 5000 is out of range"):
            c.take(reader, [5000])
        with fails(INVALID_INPUT, "no column.*height"):
            c.scan(reader, ["height"])


def test_damage_fails_a_stream_for_good(c, file, path):
    content = bytearray(path.read_bytes())
    content[100] ^= 1
    path.with_name("flipped.bfo").write_bytes(content)
    with c.open(path.with_name("flipped.bfo")) as reader:
        stream = c.scan(reader)
    for _ in range(2):
        with pytest.raises(OSError, match="checksum"):
            stream.read_next_batch()
    path.with_name("short.bfo").write_bytes(content[:-1])
    with fails(CORRUPT, "short.bfo"), c.open(path.with_name("short.bfo")):
        pass


def test_a_stream_that_fails_leaves_no_file(c, table, path):
    def batches():
        yield from table.to_batches()
        raise RuntimeError("the sensor is gone")

    with fails(IO, "the sensor is gone"):
        c.write(path, pa.RecordBatchReader.from_batches(table.schema, batches()))
    assert list(path.parent.iterdir()) == []


def test_an_invalid_batch_is_refused(c, path):
    keys = pa.DictionaryArray.from_arrays(pa.array([0, 7]), pa.array(["a"]), safe=False)
    with fails(INVALID_INPUT, "label.*outside its dictionary"):
        c.write(path, pa.table({"label": keys}).to_reader())
    narrow = pa.record_batch({"a": [1]})
    wide = pa.schema({"a": pa.int64(), "b": pa.int64()})
    with fails(INVALID_INPUT, "has 1 columns, and the schema 2"):
        c.write(path, pa.RecordBatchReader.from_batches(wide, [narrow]))
