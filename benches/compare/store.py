"""Measure the store: `python store.py CORPUS [CHECK...] --scratch FOLDER_ON_A_DISK`. Linux only.

Each check prints ratios beside their targets. The exit status is 1 if any is missed.
"""

import os
import shutil
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from checks import MIB, Result, in_fresh_process, mock_s3, resident, run
from compare import milliseconds

import bifolio

BUDGET = 64 * MIB
FLUSH_AFTER = 3600


def events(schema: int, rng: np.random.Generator) -> pa.RecordBatch:
    """64 KB that don't compress."""
    values = rng.integers(-(2**63), 2**63, (4, 2000), np.int64)
    return pa.record_batch(list(values), ["time", "host", "value", f"field{schema}"])


def peak_of_schemas(path: Path) -> tuple[int, float]:
    rng, longest = np.random.default_rng(0), 0.0
    events(0, rng)
    idle = resident("VmRSS")
    with bifolio.Store(path, memory_budget=BUDGET, flush_after=FLUSH_AFTER) as store:
        for turn in range(20_000):
            batch = events(turn % 1000, rng)
            longest = max(longest, milliseconds(partial(store.submit, "events", batch)) / 1000)
    peak = resident("VmHWM") - idle
    assert store.table("events").num_rows == 20_000 * 2000
    return peak, longest


def schemas(_: Path, path: Path) -> Iterator[Result]:
    """1.3 GB of 1,000 schemas in turn."""
    peak, longest = in_fresh_process(peak_of_schemas, path)
    yield "1,000 schemas: peak over the budget", peak / BUDGET, 0, 1.5
    yield (
        "1,000 schemas: longest wait, in percent of the age limit",
        100 * longest / FLUSH_AFTER,
        0,
        1,
    )


def peak_while_stuck(path: Path | str, obstruct: Callable[[], object], **options: Any) -> int:
    rng = np.random.default_rng(0)
    events(0, rng)
    idle = resident("VmRSS")
    store = bifolio.Store(path, memory_budget=BUDGET, timeout=5, **options)
    store.append("events", events(0, rng))
    obstruct()
    try:
        for _ in range(20_000):
            store.submit("events", events(0, rng))
    except bifolio.TimedOutError:
        return resident("VmHWM") - idle
    raise AssertionError("the appends never had to wait")


def peak_without_commits(path: Path) -> int:
    def take_next_manifest() -> None:
        last = max(int(entry.name) for entry in (path / "manifest").iterdir())
        os.mkfifo(path / "manifest" / f"{last + 1:020}")

    return peak_while_stuck(path, take_next_manifest)


def peak_without_log(_: Path) -> int:
    """A local write can't be made to hang, so this uses the tests' bucket."""
    s3 = mock_s3()
    with s3.Bucket() as bucket:

        def fall_silent() -> None:
            bucket.intercept = lambda _: s3.SILENCE

        return peak_while_stuck("s3://bucket/store", fall_silent, storage_options=bucket.options)


def hang(_: Path, path: Path) -> Iterator[Result]:
    """Appends until one times out."""
    for what, peak in [("commits fail", peak_without_commits), ("the log hangs", peak_without_log)]:
        yield f"{what}: peak over the budget", in_fresh_process(peak, path) / BUDGET, 0, 1.5


def ingest(corpus: Path, path: Path) -> Iterator[Result]:
    flights = pa.ipc.open_file(pa.OSFile(str(corpus / "flights.arrow"))).read_all()

    def stream(batches: list[pa.RecordBatch]) -> None:
        with bifolio.Store(path / "store") as store:
            receipts = [store.submit("flights", batch) for batch in batches]
        for receipt in receipts:
            receipt.wait()

    for times in (1, 20):
        table = pa.concat_tables([flights.combine_chunks()] * times)
        batches, best = table.to_batches(1000), [np.inf, np.inf]
        for _ in range(9):
            path.mkdir()
            steps = [partial(bifolio.write, table, path / "a.bfo"), partial(stream, batches)]
            best = [min(time, milliseconds(step)) for time, step in zip(best, steps, strict=True)]
            shutil.rmtree(path)
        print(f"one file: {best[0]:.0f} ms, the store: {best[1]:.0f} ms")
        yield f"flights x{times}: speed of ingest over one file's", best[0] / best[1], 1 / 3, np.inf


def commits(corpus: Path, path: Path) -> Iterator[Result]:
    """One file a commit, into two stores in turn. The mean counts the rare merges of lists."""
    row = pa.ipc.open_file(pa.OSFile(str(corpus / "flights.arrow"))).get_batch(0).slice(0, 1)
    stores = {files: bifolio.Store(path / str(files)) for files in (1000, 10_000)}
    for files, store in stores.items():
        for _ in range(files):
            store.commit([store.stage("flights", row)])
    times: dict[int, list[float]] = {files: [] for files in stores}
    os.sync()
    time.sleep(1)
    for _ in range(300):
        for files, store in stores.items():
            staged = [store.stage("flights", row)]
            times[files].append(milliseconds(partial(store.commit, staged)))
    few, many = (statistics.mean(each) for each in times.values())
    print(f"at 1,000 files: {few:.2f} ms, at 10,000: {many:.2f} ms")
    yield "a commit at 10,000 files over one at 1,000", many / few, 0, 2


if __name__ == "__main__":
    sys.exit(run(__doc__, [schemas, hang, ingest, commits], scratch=None))
