"""Under a cap on the address space, calls raise `MemoryError` and the process goes on."""

import os
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import bifolio

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")

CAPPED = """
import itertools, resource, numpy, pyarrow, bifolio
value = pyarrow.py_buffer(numpy.zeros(1 << 28, "u1"))
column = pyarrow.Array.from_buffers(pyarrow.binary(len(value)), 1, [None, value])
huge = pyarrow.table([column], ["v"])
indices = numpy.zeros(1 << 27, "i8")
small = pyarrow.table({{"n": [1, 2, 3]}})
long = pyarrow.array(["a" * 10**6])
keys = pyarrow.DictionaryArray.from_arrays([0] * 1000, long)
runs = pyarrow.RunEndEncodedArray.from_arrays([1000], long)
vectors = pyarrow.list_(pyarrow.float32(), 4096)

def convert(values, declared):
    with bifolio.FileWriter("new.bfo", pyarrow.schema([("v", declared)])) as writer:
        writer.write(pyarrow.table([values], ["v"]))

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + ({spare} << 20), resource.RLIM_INFINITY))
for attempt in range(2):
    try:
        {call}
    except (MemoryError, bifolio.StorageError) as error:
        print(type(error).__name__)
    else:
        print("done")
resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
bifolio.write(small, "small.bfo")
assert bifolio.open("small.bfo").read() == small
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Small files that decode to much."""
    folder = tmp_path_factory.mktemp("memory")
    text = pa.record_batch({"text": ["a" * 1000, None, "b" * 3000] * 1000})
    many = pa.Table.from_batches([text] * 150)
    bifolio.write(many, folder / "many.bfo", encodings={"text": "lz4"})
    value = pa.table({"v": [bytes(300 << 20), b""]})
    bifolio.write(value, folder / "value.bfo", encodings={"v": "lz4"})
    bifolio.write(pa.table({"n": np.arange(1_000_000)}), folder / "numbers.bfo")
    with bifolio.Store(folder / "store") as store:
        store.commit([store.stage("t", many[:30_000])])
    with open(folder / "sparse.bfo", "wb") as sparse:
        sparse.truncate(1 << 30)
    return folder


def outcomes(folder, call, spare=32):
    # By default the allocator takes a GiB of address space in advance.
    environment = os.environ | {"MIMALLOC_ARENA_RESERVE": "32MiB"}
    program = [sys.executable, "-c", CAPPED.format(call=call, spare=spare)]
    done = subprocess.run(program, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    "call",
    [
        "bifolio.open('many.bfo').read()",
        "list(bifolio.open('many.bfo').scan(batch_size=30))",
        "bifolio.open('value.bfo').read()",
        "bifolio.open('value.bfo').read(strings='dictionary')",
        "bifolio.open('value.bfo').take([1, 0])",
        "bifolio.open('numbers.bfo').take(indices)",
        "bifolio.open('sparse.bfo', mmap=True)",
        "[bifolio.Store('store').table('t').read() for _ in range(100)]",
        "bifolio.write(huge, 'new.bfo')",
        "bifolio.Store('store').append('new', huge)",
        "convert(keys, long.type)",
        "convert(runs, long.type)",
        "convert(pyarrow.nulls(100_000), vectors)",
    ],
)
def test_what_does_not_fit_raises(folder, call):
    assert outcomes(folder, call) == ["OutOfMemoryError"] * 2
    assert not list(folder.glob("**/.bifolio-*")) and not (folder / "new.bfo").exists()


def test_a_huge_value_that_can_be_queued_but_not_encoded_raises(folder):
    assert outcomes(folder, "bifolio.write(huge, 'new.bfo')", 400) == ["OutOfMemoryError"] * 2


def test_what_fits_is_done(folder):
    assert outcomes(folder, "sum(map(len, bifolio.open('many.bfo').scan()))", 200) == ["done"] * 2


@pytest.mark.parametrize(
    "call",
    [
        "bifolio.open('numbers.bfo').read()",
        "bifolio.Store('store').append('small', small)",
        "bifolio.open('{url}', storage_options={options})",
    ],
)
def test_threads_that_can_not_start_end_nothing(folder, server, call):
    call = call.format(url=server.url, options=dict(server.options))
    assert set(outcomes(folder, call, spare=1)) <= {"done", "OutOfMemoryError", "StorageError"}


def test_rows_without_columns_take_no_memory_however_many(tmp_path):
    nulls = pa.Array.from_buffers(pa.null(), 1 << 56, [None])
    rows = pa.table({"x": nulls}).select([])
    bifolio.write(rows, tmp_path / "rows.bfo")
    file = bifolio.open(tmp_path / "rows.bfo")
    assert file.to_dataset().count_rows() == len(file.read()) == 1 << 56
