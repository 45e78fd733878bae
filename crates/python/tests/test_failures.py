"""Writes that are cut short from outside, and damage."""

import resource
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import bifolio

OLDER = pa.table({"n": [1, 2, 3]})
WRITER = """
import sys, numpy, pyarrow, bifolio
batch = pyarrow.record_batch({"n": numpy.random.default_rng(0).integers(0, 2**62, 1 << 20)})
writer = bifolio.FileWriter(sys.argv[1], batch.schema, memory_budget=1 << 20)
for step in (lambda: writer.write(batch), lambda: writer.write(batch.slice(0, 1))):
    try:
        step()
    except bifolio.StorageError as error:
        print(error)
print("waiting", flush=True)
sys.stdin.read()
writer.close()
"""


def start_writer(path, **options):
    bifolio.write(OLDER, path)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", WRITER, path], text=True, **pipes, **options)


def test_a_killed_writer_leaves_the_older_file(tmp_path):
    with start_writer(tmp_path / "a.bfo") as writer:
        assert writer.stdout.readline() == "waiting\n"
        writer.kill()
    (unfinished,) = tmp_path.glob(".bifolio-*.tmp")
    assert unfinished.stat().st_size > 1 << 20
    assert bifolio.open(tmp_path / "a.bfo").read() == OLDER


def test_a_writer_that_runs_out_of_space_stays_failed_and_leaves_the_older_file(tmp_path):
    def limit_space():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    with start_writer(tmp_path / "a.bfo", preexec_fn=limit_space) as writer:
        printed, raised = writer.communicate("")
    first, second, _ = printed.splitlines()
    assert "a.bfo" in first and "too large" in first
    assert "has failed" in second and "has failed" in raised
    assert [path.name for path in tmp_path.iterdir()] == ["a.bfo"]
    assert bifolio.open(tmp_path / "a.bfo").read() == OLDER


def test_verify_lists_damage_and_the_rest_can_be_read(tmp_path):
    path, numbers = tmp_path / "a.bfo", np.random.default_rng(0).integers(-(2**63), 2**63, 10_000)
    table = pa.table({"id": range(10_000), "n": numbers})
    bifolio.write(table, path)
    assert bifolio.open(path).verify() == []

    path.write_bytes(path.read_bytes().replace(numbers[5000:5002].tobytes(), bytes(16)))
    file = bifolio.open(path)
    (damage,) = file.verify()
    assert (damage.column, damage.name) == (1, "n")
    assert 5000 in damage.rows and len(damage.rows) < 1000 and "checksum" in str(damage)
    with pytest.raises(bifolio.CorruptionError, match=r'a\.bfo: column "n": rows \d+'):
        file.read()
    assert file.read(["id"]) == table.select(["id"])
    assert file.read(rows=range(damage.rows.stop, 10_000)) == table.slice(damage.rows.stop)
