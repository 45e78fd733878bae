"""What isn't a regular file is refused, and never waited for."""

import os
import socket
import stat

import pytest

import bifolio


def make_socket(path):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(path))


@pytest.fixture(params=["pipe", "socket", "folder", "terminal"])
def make(request, tmp_path, monkeypatch):
    """Puts one at a path. That is made relative, as a socket's has to be short."""
    ends = os.openpty()
    makers = {
        "pipe": os.mkfifo,
        "socket": make_socket,
        "folder": os.mkdir,
        "terminal": lambda path: path.symlink_to(os.ttyname(ends[1])),
    }
    monkeypatch.chdir(tmp_path)
    yield lambda path: makers[request.param](path.relative_to(tmp_path))
    for end in ends:
        os.close(end)


def test_it_is_neither_read_nor_replaced(make, table, path):
    make(path)
    for use in [
        bifolio.open,
        lambda at: bifolio.open(at, True),
        lambda at: bifolio.write(table, at),
    ]:
        with pytest.raises(bifolio.StorageError, match=r"test\.bfo: it is not a regular file"):
            use(path)
    assert not stat.S_ISREG(path.stat().st_mode)


@pytest.mark.parametrize("folder", ["data", "manifest", "log"])
def test_a_store_refuses_it_in_place_of_an_object(make, table, tmp_path, folder):
    writer = bifolio.Store(tmp_path)
    writer.commit([writer.stage("t", table)])
    writer.append("t", table)
    last = max((tmp_path / folder).iterdir())
    last.unlink()
    make(last)
    with pytest.raises(bifolio.StorageError, match=f"{last.name}: it is not a regular file"):
        bifolio.Store(tmp_path, read_only=True).table("t").read()
