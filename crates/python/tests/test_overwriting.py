"""What a local file that is replaced passes on, and when it isn't replaced."""

import os
import stat
import tempfile
from pathlib import Path

import pyarrow as pa
import pytest
from test_processes import in_child

import bifolio

OLD = pa.table({"n": [1]})
NEW = pa.table({"n": [2]})
NOBODY = 65534
TEAM = 4321

needs_root = pytest.mark.skipif(os.getuid() != 0, reason="only root can give files away")


@pytest.fixture
def old():
    """A file in a folder that every user may write, which pytest's own are not."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        path = Path(folder, "t.bfo")
        bifolio.write(OLD, path)
        yield path


def as_user(path, work):
    """Runs `work` on the file's path, without the rights of root, whom nothing is denied."""

    def check():
        if os.getuid() == 0:
            os.setgroups([TEAM])
            os.setgid(NOBODY)
            os.setuid(NOBODY)
        work(str(path))
        return True

    assert in_child(check)


def give_to_user(path):
    if os.getuid() == 0:
        os.chown(path, NOBODY, NOBODY)


def test_a_read_only_file_is_not_replaced(old):
    def overwrite(name):
        writer = bifolio.FileWriter(name, NEW.schema)
        writer.write(NEW)
        os.chmod(name, 0o444)
        with pytest.raises(bifolio.StorageError, match=f"{name}.*read-only"):
            writer.close()
        with pytest.raises(bifolio.StorageError, match=f"{name}.*read-only"):
            bifolio.FileWriter(name, NEW.schema)

    give_to_user(old)
    as_user(old, overwrite)
    assert bifolio.open(old).read() == OLD
    assert list(old.parent.iterdir()) == [old]


@needs_root
@pytest.mark.parametrize("mode", [0o600, 0o666, 0o6750])
def test_an_overwrite_keeps_the_mode_the_owner_and_the_group(old, mode):
    os.chown(old, NOBODY, TEAM)
    old.chmod(mode)
    bifolio.write(NEW, old)
    found = old.stat()
    assert (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == (mode, NOBODY, TEAM)
    assert bifolio.open(old).read() == NEW


@needs_root
def test_a_member_of_the_group_keeps_the_group(old):
    os.chown(old, 0, TEAM)
    old.chmod(0o660)
    as_user(old, lambda name: bifolio.write(NEW, name))
    found = old.stat()
    assert (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == (0o660, NOBODY, TEAM)


def test_a_folder_that_cannot_be_synced_is_no_failure_once_the_file_is_in_it(old):
    give_to_user(old)
    old.parent.chmod(0o333)
    try:
        as_user(old, lambda name: bifolio.write(NEW, name))
    finally:
        old.parent.chmod(0o700)
    assert bifolio.open(old).read() == NEW


def test_a_write_goes_through_a_link_whether_or_not_its_file_exists(path):
    link = path.with_name("link.bfo")
    link.symlink_to(path.name)
    for rows in [OLD, NEW]:
        bifolio.write(rows, link)
        assert link.is_symlink() and bifolio.open(path).read() == rows
