"""Measure jobs at ten times their usual size: `python growth.py CORPUS [CHECK...]`. Linux only.

It makes its own rows. Each check prints the larger job's time and memory over the usual one's. The
exit status is 1 if any is over 12.
"""

import shutil
import sys
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from checks import MIB, Result, in_fresh_process, resident, run
from compare import milliseconds
from scale import noise

import bifolio

TURNS = 3
# Less than this is the allocator's doing.
LEAST_MEMORY = 16 * MIB

# It takes a size and a free path, and gives the steps to measure in order.
Job = Callable[[int, Path], dict[str, Callable[[], object]]]


class Cost(NamedTuple):
    time: float
    memory: float


def integers(columns: int, rows: int) -> pa.Table:
    """Of 20 bits each."""
    values = (noise(columns * rows) >> 44).reshape(columns, rows)
    return pa.table({f"c{at}": column for at, column in enumerate(values)})


def of_file(table: pa.Table, path: Path) -> dict[str, Callable[[], object]]:
    return {
        "write": lambda: bifolio.write(table, path / "a.bfo"),
        "scan": lambda: deque(bifolio.open(path / "a.bfo").scan(), 0),
    }


def of_rows(rows: int, path: Path) -> dict[str, Callable[[], object]]:
    return of_file(integers(16, rows), path)


def of_columns(columns: int, path: Path) -> dict[str, Callable[[], object]]:
    return of_file(integers(columns, 100_000), path)


def of_shards(shards: int, path: Path) -> dict[str, Callable[[], object]]:
    table = integers(4, 1000 * shards)
    return {
        "write": lambda: bifolio.write_dataset(table, path / "shards", file_rows=1000),
        "scan": lambda: deque(bifolio.dataset(path / "shards").scan(), 0),
        "take a row of each": lambda: bifolio.dataset(path / "shards").take(
            range(0, len(table), 1000)
        ),
    }


def of_keys(keys: int, path: Path) -> dict[str, Callable[[], object]]:
    table = pa.table({"id": noise(keys), "value": np.arange(keys)})
    wanted = [("id", "in", table["id"][::1000].to_pylist())]
    return {
        "write with an index": lambda: bifolio.write(table, path / "a.bfo", index=["id"]),
        "find one in 1,000": lambda: bifolio.open(path / "a.bfo").read(filter=wanted),
    }


def of_commits(commits: int, path: Path) -> dict[str, Callable[[], object]]:
    rows = integers(4, 100)

    def commit() -> None:
        with bifolio.Store(path / "store", shared=True, auto_compact=False) as store:
            for _ in range(commits):
                store.append("t", rows)

    def keep_up() -> None:
        with bifolio.Store(path / "store") as store:
            store.compact("t")
            store.vacuum(0)

    return {
        "commit": commit,
        "open and read": lambda: bifolio.Store(path / "store", read_only=True).table("t").read(),
        "compact and vacuum": keep_up,
    }


def costs(job: Job, size: int, path: Path) -> dict[str, Cost]:
    path.mkdir()
    found = {}
    steps = job(size, path)
    idle = resident("VmRSS")
    for name, step in steps.items():
        # This resets the peak.
        Path("/proc/self/clear_refs").write_text("5")
        time = milliseconds(step)
        found[name] = Cost(time, max(resident("VmHWM") - idle, LEAST_MEMORY))
    shutil.rmtree(path)
    return found


def tenfold(job: Job, usual: int, noun: str, path: Path) -> Iterator[Result]:
    """The least cost of each size counts. They take turns, each in a fresh process."""
    sizes = [usual, 10 * usual]
    turns = [[in_fresh_process(costs, job, size, path) for size in sizes] for _ in range(TURNS)]
    for step in turns[0][0]:
        small, large = np.min([[of_size[step] for of_size in turn] for turn in turns], axis=0)
        for measure, ratio in zip(Cost._fields, large / small, strict=True):
            yield f"{sizes[1]:,} {noun} over {usual:,}, {step}: {measure}", ratio, 0, 12


def rows(_: Path, path: Path) -> Iterator[Result]:
    return tenfold(of_rows, 10**6, "rows", path)


def columns(_: Path, path: Path) -> Iterator[Result]:
    return tenfold(of_columns, 100, "columns", path)


def shards(_: Path, path: Path) -> Iterator[Result]:
    return tenfold(of_shards, 1000, "shards", path)


def keys(_: Path, path: Path) -> Iterator[Result]:
    return tenfold(of_keys, 5 * 10**6, "keys", path)


def commits(_: Path, path: Path) -> Iterator[Result]:
    return tenfold(of_commits, 1000, "commits", path)


if __name__ == "__main__":
    sys.exit(run(__doc__, [rows, columns, shards, keys, commits], scratch="/dev/shm"))
