"""Measure edits beside Lance and Delta Lake: `python edits.py CORPUS [CHECK...]`.

It makes its own rows. Each check prints ratios beside their targets. The exit status is 1 if any is
missed.
"""

import math
import os
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import deltalake
import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from checks import Result, run
from compare import milliseconds

import bifolio

ROWS = 2_000_000
UPSERTED = 1000
SLACK_BYTES = 16_000
TURNS = 5

Edit = Callable[[], object]


def some_rows(ids: np.ndarray, seed: int) -> pa.Table:
    rng = np.random.default_rng(seed)
    words = pa.array([f"word{number}" for number in range(5000)])
    picks = [words.take(rng.integers(len(words), size=len(ids))) for _ in range(8)]
    columns = {
        "id": ids,
        "label": rng.integers(10, size=len(ids), dtype=np.int32),
        "score": rng.random(len(ids)),
        "text": pc.binary_join_element_wise(*picks, " "),
    }
    return pa.table(columns)


def lengths(rows: pa.RecordBatch) -> pa.RecordBatch:
    return pa.record_batch({"length": pc.binary_length(rows["text"])})


def edits_of_bifolio(folder: Path, new: pa.Table) -> dict[str, Edit]:
    store = bifolio.Store(folder)
    return {
        "delete": partial(store.delete, "t", f"id = {ROWS // 2}"),
        "upsert": partial(store.upsert, "t", new, on=["id"]),
        "add a column": partial(store.add_columns, "t", lengths, reads=["text"]),
    }


def edits_of_lance(folder: Path, new: pa.Table) -> dict[str, Edit]:
    dataset = lance.dataset(folder)
    merge = dataset.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
    return {
        "delete": partial(dataset.delete, f"id = {ROWS // 2}"),
        "upsert": partial(merge.execute, new),
        "add a column": partial(dataset.add_columns, lengths, read_columns=["text"]),
    }


def edits_of_delta(folder: Path, new: pa.Table) -> dict[str, Edit]:
    table = deltalake.DeltaTable(folder)

    def upsert() -> None:
        merge = table.merge(new, "old.id = new.id", source_alias="new", target_alias="old")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def add_column() -> None:
        table.alter.add_columns([deltalake.Field("length", "integer")])
        table.update({"length": "octet_length(text)"})

    delete = partial(table.delete, f"id = {ROWS // 2}")
    return {"delete": delete, "upsert": upsert, "add a column": add_column}


def write_store(table: pa.Table, folder: Path) -> bifolio.Store:
    store = bifolio.Store(folder)
    store.commit([store.stage("t", table)])
    return store


def sizes_under(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_size for path in folder.rglob("*") if path.is_file()}


def edits(_: Path, path: Path) -> Iterator[Result]:
    """Each is the first edit of a fresh copy, with default settings and no index."""
    table = some_rows(np.arange(ROWS), 0)
    ids = np.random.default_rng(1).choice(ROWS + ROWS // 10, UPSERTED, replace=False)
    new = some_rows(ids, 2)
    write_store(table, path.with_name("Bifolio"))
    lance.write_dataset(table, path.with_name("Lance"))
    deltalake.write_deltalake(path.with_name("Delta Lake"), table)
    rivals = {"Bifolio": edits_of_bifolio, "Lance": edits_of_lance, "Delta Lake": edits_of_delta}
    copy = path.with_name("copy")
    for edit in ("delete", "upsert", "add a column"):
        times: dict[str, list[float]] = {name: [] for name in rivals}
        written = {}
        for _turn in range(TURNS):
            for name, edits_of in rivals.items():
                shutil.copytree(path.with_name(name), copy)
                # Or the first to sync a file would wait for all of the copy.
                os.sync()
                before = sizes_under(copy)
                times[name].append(milliseconds(edits_of(copy, new)[edit]))
                after = sizes_under(copy)
                written[name] = sum(after[file] for file in after.keys() - before.keys())
                shutil.rmtree(copy)
        medians = {name: statistics.median(own) for name, own in times.items()}
        for name in rivals:
            print(f"{edit}: {name} takes {medians[name]:.1f} ms and writes {written[name]} bytes")
        own_time = medians.pop("Bifolio")
        own_bytes = written.pop("Bifolio")
        extra = own_bytes - min(written.values())
        yield f"{edit}: bytes beyond the better rival's", extra, -math.inf, SLACK_BYTES
        yield f"{edit}: lead in time", min(medians.values()) / own_time, 1, math.inf


def scan(table: bifolio.Table) -> None:
    for _ in table.scan():
        pass


def take_each(table: bifolio.Table, draws: np.ndarray) -> None:
    for rows in draws:
        table.take(rows)


def reads(_: Path, path: Path) -> Iterator[Result]:
    """One row in a hundred is deleted, at random."""
    store = write_store(some_rows(np.arange(ROWS), 0), path.with_name("store"))
    whole = store.table("t")
    rng = np.random.default_rng(3)
    store.delete("t", [("id", "in", rng.choice(ROWS, ROWS // 100, replace=False).tolist())])
    edited = store.table("t")
    works: dict[str, Callable[[bifolio.Table], object]] = {
        "scan": scan,
        "take 1": partial(take_each, draws=rng.integers(len(edited), size=(1000, 1))),
        "take 100": partial(take_each, draws=rng.integers(len(edited), size=(50, 100))),
    }
    for name, work in works.items():
        pairs = [[milliseconds(partial(work, it)) for it in (whole, edited)] for _ in range(15)]
        ratio = statistics.median(after / before for before, after in pairs)
        yield f"{name}: time with deleted rows over without", ratio, 0, 1.2


if __name__ == "__main__":
    sys.exit(run(__doc__, [edits, reads], None))
