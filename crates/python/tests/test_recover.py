"""Checkpoints, and the rows that come back from a damaged file."""

import io
import signal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest

import bifolio

KILLED_WRITER = """
import os, signal, bifolio, pyarrow as pa
writer = bifolio.FileWriter("ids.bfo", pa.schema({"id": pa.int64()}))
writer.write(pa.table({"id": range(1000)}))
writer.checkpoint()
writer.write(pa.table({"id": range(1000, 2000)}))
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_writer_leaves_the_rows_up_to_its_checkpoint(tmp_path):
    killed = subprocess.run([sys.executable, "-c", KILLED_WRITER], cwd=tmp_path)
    assert killed.returncode == -signal.SIGKILL
    [unfinished] = tmp_path.glob(".bifolio-*.tmp")
    with pytest.raises(bifolio.CorruptionError, match="ends at a checkpoint"):
        bifolio.open(unfinished)

    report = bifolio.recover(unfinished, tmp_path / "ids.bfo")
    assert (report.rows, report.missing_rows, report.missing_from) == (1000, [], 1000)
    assert bifolio.open(tmp_path / "ids.bfo").read()["id"].to_pylist() == list(range(1000))


def test_a_checkpoint_reaches_a_file_object(tmp_path):
    sink = io.BytesIO()
    table = pa.table({"name": ["ash", "elm"]})
    with bifolio.FileWriter(sink, table.schema) as writer:
        writer.write(table)
        writer.checkpoint()
        (tmp_path / "part").write_bytes(sink.getvalue())
    bifolio.recover(tmp_path / "part", tmp_path / "out.bfo")
    assert bifolio.open(tmp_path / "out.bfo").read() == table
    with pytest.raises(bifolio.InvalidInputError, match="closed"):
        writer.checkpoint()


def test_damage_costs_only_its_own_rows_and_columns(tmp_path):
    noise = np.random.default_rng(0).integers(1 << 62, size=10_000)
    table = pa.table({"id": range(10_000), "noise": noise})
    damaged, output = tmp_path / "damaged.bfo", tmp_path / "out.bfo"
    bifolio.write(table, damaged)
    content = bytearray(damaged.read_bytes())
    content[len(content) // 2] ^= 1
    damaged.write_bytes(content)

    report = bifolio.recover(damaged, output)
    [missing] = report.missing_rows
    assert [(it.name, it.rows) for it in report.damage] == [("noise", missing)]
    assert 0 < len(missing) == 10_000 - report.rows < 1000
    assert bifolio.open(output).read() == pa.concat_tables(
        [table[: missing.start], table[missing.stop :]]
    )

    assert bifolio.recover(damaged, output, columns=["id"]).missing_rows == []
    assert bifolio.open(output).read() == table.select(["id"])

    with pytest.raises(bifolio.InvalidInputError, match="name another output"):
        bifolio.recover(damaged, damaged)
    assert damaged.read_bytes() == content


def test_an_exception_deletes_no_rows_that_a_checkpoint_was_asked_for(tmp_path):
    table = pa.table({"name": ["ash", "elm"]})
    with pytest.raises(KeyError), bifolio.FileWriter(tmp_path / "a.bfo", table.schema) as writer:
        writer.write(table)
        writer.checkpoint()
        raise KeyError
    [unfinished] = tmp_path.iterdir()
    assert unfinished.name.startswith(".bifolio-")
    assert bifolio.recover(unfinished, tmp_path / "a.bfo").rows == 2
