"""Several threads on one object."""

import itertools
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa
import pytest

import bifolio


def at_once(*calls):
    """The result of each call, made on a thread of its own."""
    start = threading.Barrier(len(calls))

    def make(call):
        start.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(make, calls))


def ids(batches):
    return [id for batch in batches for id in batch["id"].to_pylist()]


@pytest.mark.parametrize("kind", ["file", "table", "dataset"])
def test_threads_get_each_batch_of_a_scan_once(file, table, tmp_path, kind):
    with bifolio.Store(tmp_path / "store") as store:
        store.append("t", table)
    start = {
        "file": file.scan,
        "table": store.table("t").scan,
        "dataset": lambda *given, **more: file.to_dataset().scanner(*given, **more).to_reader(),
    }[kind]
    for _ in range(50):
        scan = start(["id"], batch_size=250)
        shares = at_once(*[lambda scan=scan: ids(scan)] * 4)
        assert sorted(itertools.chain(*shares)) == list(range(5000))


def test_threads_write_to_one_file_and_all_close_it(table, path):
    writer = bifolio.FileWriter(path, table.schema)
    at_once(*[lambda at=at: writer.write(table.slice(at, 1000)) for at in range(0, 5000, 1000)])

    def close():
        writer.close()
        return bifolio.open(path).read().sort_by("id")

    assert at_once(*[close] * 4) == [table] * 4


def test_a_writer_that_is_closed_in_use_has_the_writes_that_returned(table, path):
    writer, written = bifolio.FileWriter(path, table.schema), threading.Semaphore(0)

    def write():
        for count in itertools.count():
            try:
                writer.write(table[:100])
            except bifolio.InvalidInputError as error:
                assert "closed" in str(error)
                return count
            written.release()

    *counts, _ = at_once(write, write, write, lambda: written.acquire() and writer.close())
    assert bifolio.open(path).num_rows == 100 * sum(counts)


def test_a_file_that_is_closed_in_use_ends_its_reads(file, table):
    scan, has_read = file.scan(batch_size=100), threading.Event()

    def read():
        with pytest.raises(bifolio.InvalidInputError, match="closed"):
            while file.read() == table:
                has_read.set()

    at_once(read, read, lambda: has_read.wait() and file.close())
    assert scan.read_all() == table


def test_a_store_that_is_closed_in_use_has_the_appends_that_returned(tmp_path):
    store, row = bifolio.Store(tmp_path), pa.table({"id": [1]})
    receipt = store.submit("t", row)
    at_once(*[receipt.wait] * 4)
    appended = []

    def append():
        with suppress(bifolio.InvalidInputError):
            while True:
                appended.append(store.append("t", row))

    def look_and_close():
        while len(appended) < 30:
            snapshot = pickle.loads(pickle.dumps(store.table("t")))
            assert at_once(snapshot.read, snapshot.read) == [snapshot.read()] * 2
            store.flush()
            store.compact("t")
        store.close()

    at_once(append, append, look_and_close, look_and_close)
    assert bifolio.Store(tmp_path, read_only=True).table("t").num_rows == 1 + len(appended)
