"""Ctrl-C stops calls that otherwise would not end while the test runs."""

import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

import bifolio

# One batch, which takes no memory and would take days.
ENDLESS = pa.table({"nothing": pa.Array.from_buffers(pa.null(), 2**50, [None])})


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


@pytest.fixture(autouse=True)
def default_handler():
    """A process that is started in the background ignores the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def assert_interrupted(call, has_begun=lambda: True):
    has_ended = threading.Event()

    def press_soon():
        while not has_ended.wait(0.05):
            if has_begun():
                return press_ctrl_c()

    pressing = threading.Thread(target=press_soon)
    try:
        with pytest.raises(KeyboardInterrupt):
            pressing.start()
            call()
    finally:
        has_ended.set()
        pressing.join()


@pytest.fixture(scope="module")
def pairs():
    numbers = np.random.default_rng(0).integers(0, 2**20, (2, 200_000))
    return pa.table({"a": numbers[0], "b": 2 * numbers[1]})


# Each term takes a pass over the rows, and none matches.
NO_PAIR = [[("a", ">", n), ("b", "==", 2**20 + 1)] for n in range(20_000)]


@pytest.mark.parametrize("threads", [1, None])
@pytest.mark.parametrize("method", ["read", "scan"])
def test_an_interrupted_search_stops_on_every_thread(pairs, path, threads, method):
    bifolio.write(pairs, path)
    # In so little memory, the search reads its rows in 400 parts of two requests each.
    file = bifolio.open(path, threads=threads, memory_budget=256 << 10)
    assert_interrupted(
        lambda: list(getattr(file, method)(filter=NO_PAIR)), lambda: file.io_stats().requests > 50
    )
    requests = file.io_stats().requests
    assert requests < 400
    time.sleep(0.2)
    assert file.io_stats().requests <= requests + os.cpu_count()
    assert file.read() == pairs


def test_a_search_of_a_table_is_interrupted(pairs, tmp_path):
    with bifolio.Store(tmp_path) as store:
        store.replace("t", pairs, {})
        snapshot = store.table("t")
    assert_interrupted(lambda: snapshot.read(filter=NO_PAIR))
    assert snapshot.read() == pairs


def test_huge_arguments_are_interrupted(file):
    assert_interrupted(lambda: file.take(itertools.repeat(0)))
    assert_interrupted(lambda: file.__getitems__(itertools.repeat(0)))
    # Joining these takes time by the square of their number.
    alternatives = [("id", "!=", 2 * n) for n in range(200_000)]
    assert_interrupted(lambda: file.read(filter=alternatives))


def test_an_interrupted_compaction_does_not_go_on(tmp_path):
    rows = pa.table({"n": np.random.default_rng(0).integers(0, 1000, 2_000_000)})
    with bifolio.Store(tmp_path) as quick:
        quick.commit([quick.stage("t", rows) for _ in range(5)])
    with bifolio.Store(tmp_path, profile="compact") as store:
        assert_interrupted(lambda: store.compact("t"), lambda: any(tmp_path.glob("data/.*")))
        assert not any(tmp_path.glob("data/.*"))
        assert store.table("t").num_files == 5


def test_a_wait_for_another_threads_turn_at_a_scan_is_interrupted(server, table):
    file = bifolio.open(server.url, storage_options=dict(server.options))
    scan, asked, released = file.scan(), threading.Event(), threading.Event()
    server.on_request = lambda: (asked.set(), released.wait(60))
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(scan.read_all)
        asked.wait()
        assert_interrupted(scan.read_next_batch)
        released.set()
        assert reading.result() == table


def test_a_signals_handler_can_not_wait_for_the_call_that_it_interrupts(path):
    writer = bifolio.FileWriter(path, ENDLESS.schema)
    signal.signal(signal.SIGINT, lambda *_: writer.close())
    threading.Timer(0.1, press_ctrl_c).start()
    # Between two slices of the rows the handler does get its turn.
    with pytest.raises(bifolio.InvalidInputError, match=r"within its own call|closed"):
        writer.write(ENDLESS)


def test_an_interrupted_write_leaves_the_older_file(file, table, path):
    assert_interrupted(lambda: bifolio.write(ENDLESS, path))
    writer = bifolio.FileWriter(path, ENDLESS.schema)
    assert_interrupted(lambda: writer.write(ENDLESS))
    with pytest.raises(bifolio.InvalidInputError, match="closed"):
        writer.close()
    assert bifolio.open(path).read() == table
    assert list(path.parent.iterdir()) == [path]


def test_an_interrupted_append_adds_nothing(tmp_path, table):
    with bifolio.Store(tmp_path, memory_budget=1 << 20) as store:
        assert_interrupted(lambda: store.append("t", ENDLESS))
        assert_interrupted(lambda: store.stage("t", ENDLESS))
        assert_interrupted(lambda: store.replace("t", ENDLESS, {}))
        assert store.tables() == []
        store.append("t", table)
        assert store.table("t").read() == table


def test_waits_for_a_stores_log_are_interrupted(tmp_path, table):
    store = bifolio.Store(tmp_path, memory_budget=1 << 20, timeout=3600)
    store.append("t", table[:1])
    # No flush can succeed, so the memory for appends is never freed.
    (tmp_path / "data").rename(tmp_path / "aside")
    is_appending = threading.Event()

    def append_for_ever():
        while True:
            is_appending.set()
            store.append("t", noise)

    def is_stuck():
        is_appending.clear()
        return not is_appending.wait(1)

    noise = pa.table({"id": np.random.default_rng(0).integers(0, 2**62, 10_000)})
    assert_interrupted(append_for_ever, is_stuck)
    (tmp_path / "aside").rename(tmp_path / "data")
    store.close()
    assert store.table("t").num_rows % len(noise) == 1


def test_a_store_that_waits_for_a_server_is_interrupted(server):
    released = threading.Event()
    server.on_request = lambda: released.wait(60)
    options = {
        "aws_endpoint": f"http://127.0.0.1:{server.server_port}",
        "aws_allow_http": True,
        "aws_access_key_id": "test",
        "aws_secret_access_key": "test",
    }
    assert_interrupted(lambda: bifolio.Store("s3://bucket/store", True, storage_options=options))
    released.set()


def test_calls_that_wait_for_a_server_are_interrupted(server, table):
    file = bifolio.open(server.url, storage_options=dict(server.options))
    scan, released, answered = file.scan(), threading.Event(), []
    server.on_request = lambda: answered.append(released.wait(60))
    for call in [
        lambda: bifolio.open(server.url),
        lambda: file.read(filter="id = 3"),
        lambda: file[3],
        file.verify,
        scan.read_all,
    ]:
        assert_interrupted(call)
    assert answered == []
    released.set()
    assert file.read() == table
    with pytest.raises(bifolio.InvalidInputError, match="interrupted"):
        scan.read_all()
