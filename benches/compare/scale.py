"""Measure memory, threads and huge values: `python scale.py CORPUS [CHECK...]`. Linux only.

Each check prints ratios beside their targets. The exit status is 1 if any is missed.
"""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from checks import MIB, Result, in_fresh_process, resident, run
from compare import milliseconds

import bifolio

BUDGET = 256 * MIB
BATCH_BYTES = 16 * MIB


def noise(count: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).integers(-(2**63), 2**63, count, np.int64)


def numbers(columns: int, rows: int, seed: int = 0) -> pa.RecordBatch:
    values = noise(columns * rows, seed).reshape(columns, rows)
    return pa.record_batch({f"c{at}": column for at, column in enumerate(values)})


def blobs(count: int, size: int, seed: int = 0) -> pa.RecordBatch:
    offsets = pa.py_buffer(np.arange(count + 1, dtype=np.int32) * size)
    buffers = [None, offsets, pa.py_buffer(noise(count * size // 8, seed))]
    return pa.record_batch({"blob": pa.Array.from_buffers(pa.binary(), count, buffers)})


SHAPES: dict[str, Callable[[int], pa.RecordBatch]] = {
    "16 columns": lambda seed: numbers(16, BATCH_BYTES // 8 // 16, seed),
    "1,000 columns": lambda seed: numbers(1000, BATCH_BYTES // 8 // 1000, seed),
    "10,000 columns": lambda seed: numbers(10_000, BATCH_BYTES // 8 // 10_000, seed),
    "rows of 1 MiB": lambda seed: blobs(16, MIB, seed),
}


def peak_of_write(shape: str, path: Path) -> int:
    schema, idle = SHAPES[shape](0).schema, resident("VmRSS")
    batches = map(SHAPES[shape], range(5 * 10**9 // BATCH_BYTES + 1))
    bifolio.write(pa.RecordBatchReader.from_batches(schema, batches), path)
    return resident("VmHWM") - idle


def peak_of_scan(_: str, path: Path) -> int:
    idle = resident("VmRSS")
    for batch in bifolio.open(path).scan():
        time.sleep(batch.get_total_buffer_size() / 400e6)
    return resident("VmHWM") - idle


def memory(_: Path, path: Path) -> Iterator[Result]:
    """5 GB that don't compress, each step in a fresh process, with a consumer of 400 MB/s."""
    for shape in SHAPES:
        for step, peak in [("write", peak_of_write), ("scan", peak_of_scan)]:
            used = in_fresh_process(peak, shape, path)
            yield f"{step}, {shape}: peak over the budget", used / BUDGET, 0, 1.5
        path.unlink()


def best_times(
    tables: list[pa.Table], threads: list[int | None], path: Path
) -> dict[str, list[float]]:
    """The best time to write and to scan each table, taking turns."""
    best = {step: [np.inf] * len(tables) for step in ("write", "scan")}
    for _ in range(7):
        for at, (table, count) in enumerate(zip(tables, threads, strict=True)):
            path.unlink(missing_ok=True)
            steps: dict[str, Callable[[], Any]] = {
                "write": lambda t=table, n=count: bifolio.write(t, path, threads=n),
                "scan": lambda n=count: deque(bifolio.open(path, threads=n).scan(), 0),
            }
            for step, work in steps.items():
                best[step][at] = min(best[step][at], milliseconds(work))
    return best


def threads(corpus: Path, path: Path) -> Iterator[Result]:
    lineitem = pa.ipc.open_file(pa.OSFile(str(corpus / "lineitem.arrow"))).read_all()
    for name, table in [("lineitem", lineitem), ("its comments", lineitem.select(["l_comment"]))]:
        for step, times in best_times([table] * 2, [1, 2], path).items():
            yield f"{step}, {name}: one thread over two", times[0] / times[1], 1.5, np.inf


def huge(_: Path, path: Path) -> Iterator[Result]:
    def text() -> pa.ChunkedArray:
        parts = (pa.array(noise(10**6, seed)).cast(pa.string()) for seed in range(155))
        return pa.chunked_array(parts)

    builders: dict[str, Callable[[], Any]] = {
        "a string column of 3 GB": text,
        "a value of 500 MB": lambda: blobs(1, 500 * 10**6)["blob"],
        "a list of 50 million items": lambda: pa.ListArray.from_arrays(
            [0, 50 * 10**6], noise(50 * 10**6)
        ),
    }
    for what, build in builders.items():
        table = pa.table({"x": build()})
        bifolio.write(table, path)
        yield f"{what} comes back the same", float(bifolio.open(path).read() == table), 1, 1


if __name__ == "__main__":
    sys.exit(run(__doc__, [memory, threads, huge], scratch="/dev/shm"))
