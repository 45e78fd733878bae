"""Measure datasets of 100 shards: `python shards.py CORPUS [CHECK...]`.

Each check prints ratios beside their targets. The exit status is 1 if any is missed.
"""

import math
import statistics
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import datasets
import lance
import numpy as np
import pyarrow as pa
from checks import Result, run
from compare import milliseconds

import bifolio

SHARDS = 100
BATCH_ROWS = 256
DRAWS = 60
EPOCHS = 3

Batches = Callable[[int], Iterable[dict[str, Any]]]


def load(corpus: Path, name: str) -> pa.Table:
    return pa.ipc.open_file(corpus / f"{name}.arrow").read_all()


def write_shards(table: pa.Table, folder: Path) -> tuple[bifolio.Dataset, lance.LanceDataset]:
    rows = math.ceil(len(table) / SHARDS)
    bifolio.write_dataset(table, folder / "bifolio", file_rows=rows)
    ours = bifolio.dataset(folder / "bifolio")
    theirs = lance.write_dataset(table, folder / "lance", max_rows_per_file=rows)
    assert ours.num_files == len(theirs.get_fragments()) == SHARDS
    return ours, theirs


def write_store_table(table: pa.Table, folder: Path) -> bifolio.Table:
    rows = math.ceil(len(table) / SHARDS)
    with bifolio.Store(folder) as store:
        for start in range(0, len(table), rows):
            store.append("t", table.slice(start, rows))
            store.flush()
    snapshot = bifolio.Store(folder, read_only=True).table("t")
    assert snapshot.num_files == SHARDS
    return snapshot


def median_takes(table: pa.Table, sources: dict[str, Any]) -> dict[str, float]:
    """The sources take the same rows in shuffled turns, as each leaves the caches to the next."""
    rng = np.random.default_rng(0)
    times: dict[str, list[float]] = {name: [] for name in sources}
    for _ in range(DRAWS):
        rows = rng.choice(len(table), BATCH_ROWS, replace=False).tolist()
        for name in rng.permutation(list(sources)):
            times[name].append(milliseconds(partial(sources[name].take, rows)))
    for name, source in sources.items():
        assert source.take(rows).equals(table.take(rows)), f"{name} gives other rows"
    return {name: statistics.median(each) for name, each in times.items()}


def takes(corpus: Path, path: Path) -> Iterator[Result]:
    """256 random rows."""
    for name, least in {"passages": 8, "images": 3}.items():
        table = load(corpus, name)
        folder = path.with_name(name)
        dataset, lance_dataset = write_shards(table, folder)
        bifolio.write(table, folder / "whole.bfo")
        sources = {
            "a folder": dataset,
            "a store table": write_store_table(table, folder / "store"),
            "one file": bifolio.open(folder / "whole.bfo"),
            "Lance": lance_dataset,
        }
        took = median_takes(table, sources)
        print(f"{name}: " + ", ".join(f"{source} {ms:.2f} ms" for source, ms in took.items()))
        for source in ("a folder", "a store table"):
            yield (
                f"{name}: lead of {source} on Lance",
                took["Lance"] / took[source],
                least,
                math.inf,
            )
            yield f"{name}: time of {source} over one file's", took[source] / took["one file"], 0, 2


def as_numpy(batch: pa.Table | pa.RecordBatch) -> dict[str, Any]:
    """The quickest way from a rival's Arrow to what the loader yields."""
    arrays = {}
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if pa.types.is_fixed_size_list(array.type):
            arrays[name] = array.flatten().to_numpy().reshape(len(array), -1)
        else:
            arrays[name] = array.to_numpy(zero_copy_only=False)
    return arrays


def from_bifolio(dataset: bifolio.Dataset, seed: int) -> Iterable[dict[str, Any]]:
    return dataset.loader(BATCH_ROWS, shuffle=True, seed=seed)


def from_lance(dataset: lance.LanceDataset, ahead: int, seed: int) -> Iterator[dict[str, Any]]:
    """It takes the rows of `ahead` batches at once."""
    order = np.random.default_rng(seed).permutation(dataset.count_rows())
    for start in range(0, len(order), ahead * BATCH_ROWS):
        rows = dataset.take(pa.array(order[start : start + ahead * BATCH_ROWS]))
        for at in range(0, len(rows), BATCH_ROWS):
            yield as_numpy(rows.slice(at, BATCH_ROWS))


def from_hugging_face(dataset: Any, form: str, seed: int) -> Iterable[dict[str, Any]]:
    shuffled = dataset.shuffle(seed=seed, keep_in_memory=True)
    batches = shuffled.with_format(form).iter(BATCH_ROWS)
    return map(as_numpy, batches) if form == "arrow" else batches


def time_epoch(batches: Batches, seed: int, table: pa.Table) -> float:
    ids: list[Any] = []
    took = milliseconds(lambda: ids.extend(batch["id"] for batch in batches(seed)))
    assert (np.sort(np.concatenate(ids)) == np.sort(table["id"])).all()
    return took


def epochs(corpus: Path, path: Path) -> Iterator[Result]:
    """Every row in an exact shuffle, as NumPy batches. A rival's fastest way counts."""
    datasets.disable_progress_bars()
    for name, column in {"passages": "text", "vectors": "vector", "images": "png"}.items():
        table = load(corpus, name).select(["id", column])
        folder = path.with_name(name)
        dataset, lance_dataset = write_shards(table, folder)
        datasets.Dataset(table).save_to_disk(folder / "hugging-face", num_shards=SHARDS)
        mapped = datasets.load_from_disk(folder / "hugging-face")
        ways: dict[str, Batches] = {
            "Bifolio": partial(from_bifolio, dataset),
            "Lance by the batch": partial(from_lance, lance_dataset, 1),
            "Lance by 32 batches": partial(from_lance, lance_dataset, 32),
            "Hugging Face as Arrow": partial(from_hugging_face, mapped, "arrow"),
            "Hugging Face as NumPy": partial(from_hugging_face, mapped, "numpy"),
        }
        took = dict.fromkeys(ways, math.inf)
        for seed in range(EPOCHS):
            for way, batches in ways.items():
                # A way that is far behind can't become the best.
                if seed == 0 or took[way] < 10 * min(took.values()):
                    took[way] = min(took[way], time_epoch(batches, seed, table))
        print(f"{name}: " + ", ".join(f"{way} {ms:.0f} ms" for way, ms in took.items()))
        ours = took.pop("Bifolio")
        yield (
            f"{name}: lead of an epoch on the best rival's",
            min(took.values()) / ours,
            2,
            math.inf,
        )


if __name__ == "__main__":
    sys.exit(run(__doc__, [takes, epochs], None))
