"""A file as a PyTorch `DataLoader` uses it: by index, and in forked or spawned workers."""

import multiprocessing
import os
import pickle
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest

import bifolio


def in_child(check):
    """Whether `check` is true after a fork. A child that hangs ends itself."""
    if (child := os.fork()) == 0:
        holds = False
        try:
            signal.alarm(30)
            holds = check()
        finally:
            os._exit(0 if holds else 1)
    return os.waitpid(child, 0)[1] == 0


def test_a_file_is_a_sequence_of_rows(file, table):
    rows = table.to_pylist()
    assert len(file) == 5000
    assert [file[7], file[-1], file[np.int32(3)]] == [rows[7], rows[-1], rows[3]]
    assert file.__getitems__([4, -5000, 4]) == [rows[4], rows[0], rows[4]]
    assert file.__getitems__([]) == []
    for row in [5000, -5001, 2**64]:
        with pytest.raises(IndexError, match=f"row {row} is out of range") as error:
            file[row]
        assert isinstance(error.value, bifolio.Error)
    for index in ["id", slice(2), 1.0, True]:
        with pytest.raises(bifolio.InvalidTypeError, match="no row number"):
            file[index]


def work(file, batches, results):
    results.put([file.__getitems__(batch) for batch in batches])


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_workers_fetch_shuffled_batches(file, table, start):
    assert file.read() == table
    order = random.Random(0).sample(range(len(file)), len(file))
    batches, context = [order[at::20] for at in range(20)], multiprocessing.get_context(start)
    shares = [(batches[worker::2], context.Queue()) for worker in range(2)]
    workers = [context.Process(target=work, args=(file, *share)) for share in shares]
    for worker in workers:
        worker.start()
    for worker, (own, results) in zip(workers, shares, strict=True):
        assert results.get(timeout=60) == [table.take(batch).to_pylist() for batch in own]
        worker.join()


def test_a_pickle_keeps_the_options_and_outlives_the_working_folder(file, table, path, monkeypatch):
    monkeypatch.chdir(path.parent)
    plain, limited = bifolio.open(path.name, mmap=True), bifolio.open(path.name, max_value_bytes=1)
    monkeypatch.chdir("/")
    assert pickle.loads(pickle.dumps(plain)).read() == table
    with pytest.raises(bifolio.LimitError):
        pickle.loads(pickle.dumps(limited)).read()


def test_a_pickle_refuses_a_file_that_was_replaced(path):
    bifolio.write(pa.table({"x": ["old"]}), path)
    file = bifolio.open(path)
    pickled = pickle.dumps(file)
    bifolio.write(file.read(), path)
    assert pickle.loads(pickled)[0] == {"x": "old"}
    bifolio.write(pa.table({"x": ["new"]}), path)
    assert bifolio.open(path).size == file.size
    with pytest.raises(bifolio.StorageError, match=r"test\.bfo: the file was replaced"):
        pickle.loads(pickled)


def test_a_forked_child_has_threads_of_its_own_and_needs_no_path(file, table, path):
    def check():
        is_same = file.scan(batch_size=100).read_all() == table
        has_threads = not os.path.isdir("/proc") or len(os.listdir("/proc/self/task")) > 1
        return is_same and (has_threads or os.cpu_count() == 1)

    file.scan(batch_size=100).read_all()
    path.unlink()
    assert in_child(check)


def test_a_child_reads_a_file_but_not_its_parents_scan(file, table):
    scan = file.scan(batch_size=100)
    scan.read_next_batch()

    def check():
        with pytest.raises(bifolio.InvalidInputError, match="child of a fork"):
            scan.read_next_batch()
        return file.read() == table

    assert in_child(check)
    assert len(scan.read_all()) == 4900


def test_a_child_can_not_use_its_parents_writer_or_receipt(table, path):
    def check():
        for use in [lambda: writer.write(table), writer.close, receipt.wait]:
            with pytest.raises(bifolio.InvalidInputError, match="child of a fork"):
                use()
        return not path.exists()

    with (
        bifolio.FileWriter(path, table.schema) as writer,
        bifolio.Store(path.parent / "s") as store,
    ):
        writer.write(table)
        receipt = store.submit("t", table)
        assert in_child(check)
    assert bifolio.open(path).read() == table


@contextmanager
def repeating(*calls):
    """A thread for each call makes it again and again."""
    done = threading.Event()

    def repeat(call):
        while not done.is_set():
            call()

    with ThreadPoolExecutor(len(calls)) as pool:
        running = [pool.submit(repeat, call) for call in calls]
        try:
            yield
        finally:
            done.set()
    for each in running:
        each.result()


def test_forks_beside_threads_that_read_a_file_without_a_name(file, path):
    path.unlink()
    with repeating(*[lambda: file.take(range(0, 5000, 50))] * 3):
        assert all(in_child(lambda: file[9]["id"] == 9) for _ in range(100))


def test_forks_beside_threads_that_use_a_snapshot(tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.commit([store.stage("t", pa.table({"n": [n]})) for n in range(20)])
        snapshot = store.table("t")

        def check():
            assert snapshot.availability().holes == [] and len(snapshot.partitions()) == 1
            return len(snapshot.read()) == 20 and snapshot.io_stats().requests > 0

        with repeating(snapshot.read, snapshot.io_stats, lambda: pickle.dumps(snapshot), check):
            assert all(in_child(check) for _ in range(100))


def test_a_child_drops_what_its_parents_threads_were_using(file, table, tmp_path):
    used = {}

    def scan():
        used["scan"] = file.scan(batch_size=50)
        used["scan"].read_all()

    def write():
        used["writer"] = bifolio.FileWriter(tmp_path / "new.bfo", table.schema)
        used["writer"].write(table)
        used["writer"].close()

    with repeating(scan, write):
        assert all(in_child(lambda: used.clear() is None) for _ in range(50))
    assert bifolio.open(tmp_path / "new.bfo").read() == table


def test_a_remote_file_pickles_and_gets_its_own_connections_in_a_child(server, table):
    file = bifolio.open(server.url + "?sig=hidden", storage_options=dict(server.options))
    assert file.read() == table
    assert in_child(lambda: file.read() == table and in_child(lambda: file.read() == table))
    assert file.read() == pickle.loads(pickle.dumps(file)).read() == table
    assert server.url in repr(file) and "hidden" not in repr(file)


def test_a_snapshot_pickles_with_its_rows_from_the_log(tmp_path, table):
    with bifolio.Store(tmp_path) as store:
        store.commit([store.stage("t", table[:9])])
        store.append("t", table[9:])
        snapshot = store.table("t")
        pickled = pickle.dumps(snapshot)
        store.append("t", table)
    assert pickle.loads(pickled).read() == table
    assert in_child(lambda: snapshot.read() == table)


def test_a_snapshot_in_a_bucket_pickles_and_connects_again_after_a_fork(table, s3):
    with bifolio.Store("s3://bifolio/python-store", storage_options=s3) as store:
        store.replace("t", table, {})
        snapshot = store.table("t")
    assert in_child(lambda: pickle.loads(pickle.dumps(snapshot)).read() == snapshot.read() == table)
