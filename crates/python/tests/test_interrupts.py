"""Ctrl-C stops calls that otherwise would not end while the test runs."""

import signal
import threading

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


def assert_interrupted(call):
    timer = threading.Timer(0.1, press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        call()
    timer.join()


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
        assert store.tables() == []
        store.append("t", table)
        assert store.table("t").read() == table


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
