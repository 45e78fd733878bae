"""Measure lookups by key: `python keys.py CORPUS [CHECK...]`. It makes its own rows.

Each check prints ratios beside their targets. The exit status is 1 if any is missed.
"""

import math
import statistics
import sys
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from checks import Result, mock_s3, run
from compare import milliseconds

import bifolio

ROWS = 2_000_000
SHARDS = 100
# The formats take turns, as in compare.py, each with this many lookups of new keys.
DRAWS = 20
TURNS = 4


def keyed_rows() -> pa.Table:
    rng = np.random.default_rng(0)
    noise = rng.bytes(16 * ROWS)
    keys = [str(uuid.UUID(bytes=noise[at : at + 16])) for at in range(0, len(noise), 16)]
    words = np.array([f"word{number}" for number in range(5000)])
    notes = [" ".join(row) for row in words[rng.integers(len(words), size=(ROWS, 4))].tolist()]
    return pa.table({"id": keys, "score": rng.random(ROWS), "note": notes})


def best_time(work: Any) -> float:
    return min(milliseconds(work) for _ in range(5))


def as_sql(keys: list[str]) -> str:
    listed = ", ".join(f"'{key}'" for key in keys)
    return f"id = {listed}" if len(keys) == 1 else f"id IN ({listed})"


def lead_on_lance(ours: Any, theirs: lance.LanceDataset, table: pa.Table, count: int) -> float:
    """Both get the same SQL, and return whole rows."""
    rng = np.random.default_rng(count)
    times: tuple[list[float], list[float]] = ([], [])
    for _ in range(TURNS):
        draws = [table.take(np.sort(rng.choice(ROWS, count, replace=False))) for _ in range(DRAWS)]
        filters = [as_sql(wanted["id"].to_pylist()) for wanted in draws]
        for own, read in zip(times, (ours.read, theirs.to_table), strict=True):
            own.extend(milliseconds(partial(read, filter=sql)) for sql in filters)
        for sql, wanted in zip(filters, draws, strict=True):
            assert ours.read(filter=sql) == wanted
            assert theirs.to_table(filter=sql).sort_by("id") == wanted.sort_by("id")
    own, other = map(statistics.median, times)
    print(f"{count} keys: Bifolio {own:.3f} ms, Lance {other:.2f} ms")
    return other / own


def lance_with_btree(table: pa.Table, folder: Path, file_rows: int) -> lance.LanceDataset:
    lance.write_dataset(table, folder, max_rows_per_file=file_rows).create_scalar_index(
        "id", "BTREE"
    )
    return lance.dataset(folder)


def lookups(_: Path, path: Path) -> Iterator[Result]:
    """Random UUIDs, as text, with a payload."""
    table = keyed_rows().combine_chunks()
    plain_time = best_time(partial(bifolio.write, table, path))
    plain_size = path.stat().st_size
    indexed_time = best_time(partial(bifolio.write, table, path, index=["id"]))
    yield "the index's bytes a row", (path.stat().st_size - plain_size) / ROWS, 0, 6
    yield "time to write with it over without", indexed_time / plain_time, 0, 1.5

    theirs = lance_with_btree(table, path.with_name("lance"), ROWS)
    for count, least in {1: 10, 100: 5}.items():
        lead = lead_on_lance(bifolio.open(path), theirs, table, count)
        yield f"one file: lead on Lance for {count} keys", lead, least, math.inf

    bifolio.write_dataset(table, path.with_name("shards"), file_rows=ROWS // SHARDS, index=["id"])
    theirs = lance_with_btree(table, path.with_name("lance-shards"), ROWS // SHARDS)
    for count in (1, 100):
        lead = lead_on_lance(bifolio.dataset(path.with_name("shards")), theirs, table, count)
        yield f"{SHARDS} shards: lead on Lance for {count} keys", lead, 3, math.inf


def requests(_: Path, __: Path) -> Iterator[Result]:
    """Lookups in a bucket, where most shards should cost no request once they are open."""
    table = keyed_rows()
    counts = []
    with mock_s3().Bucket() as bucket:
        url, options = "s3://bucket/shards", bucket.options
        bifolio.write_dataset(
            table, url, file_rows=ROWS // SHARDS, index=["id"], storage_options=options
        )
        bucket.requests.clear()
        shards = bifolio.dataset(url, storage_options=options)
        for row in np.random.default_rng(0).choice(ROWS, 1 + DRAWS, replace=False):
            wanted = table.slice(row, 1)
            assert shards.read(filter=as_sql(wanted["id"].to_pylist())) == wanted
            counts.append(len(bucket.requests))
            bucket.requests.clear()
    first, *later = counts
    print(f"requests: {first} with the opening, then {min(later)} to {max(later)}")
    yield "a later lookup's requests for each shard", max(later) / SHARDS, 0, 0.5


def long_list(_: Path, path: Path) -> Iterator[Result]:
    """A tenth of a million keys, without an index."""
    keys = pa.array(np.random.default_rng(0).integers(1 << 60, size=1_000_000)).cast(pa.string())
    bifolio.write(pa.table({"key": keys}), path)
    file = bifolio.open(path)
    wanted = keys[::10].to_pylist()
    ours = best_time(lambda: file.read(filter=[("key", "in", wanted)]))
    plain = best_time(lambda: file.read().filter(pc.field("key").isin(wanted)))
    yield "IN of 100,000: time over reading all and filtering in pyarrow", ours / plain, 0, 1.5


if __name__ == "__main__":
    sys.exit(run(__doc__, [lookups, requests, long_list], None))
