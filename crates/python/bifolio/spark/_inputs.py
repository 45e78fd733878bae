"""What a read covers, cut into pieces that executors open for themselves."""

import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bifolio._filters import Condition
from bifolio._native import Dataset, Table
from bifolio.spark._names import Matching
from bifolio.spark._options import Options


@dataclass(frozen=True)
class Piece:
    """It stays pickled until it is read, or a plan would keep thousands of files open."""

    pickled: bytes
    size: int
    # What `scan` needs beside the query.
    keywords: dict[str, Any]


def _shards(options: Options) -> list[Dataset]:
    """Each is read by itself, since Spark has rules of its own for matching names and types."""
    datasets = (Dataset(path, storage_options=options.storage) for path in options.paths)
    return [shard for dataset in datasets for shard in dataset._each_shard()]


def _snapshot(options: Options, name: str) -> Table:
    return options.open_store(read_only=True).table(name, options.version)


def schemas(options: Options) -> list[pa.Schema]:
    if options.table is not None:
        return [_snapshot(options, options.table).schema]
    return [shard.schema for shard in _shards(options)]


def _pieces_of_shard(shard: Dataset, condition: Condition | None, most_bytes: int) -> list[Piece]:
    splits = shard._splits(condition, math.ceil(shard.size / most_bytes))
    return [Piece(pickle.dumps(split), shard.size // len(splits), {}) for split in splits]


def pieces(
    options: Options, condition: Callable[[pa.Schema], Condition | None], matching: Matching
) -> list[Piece]:
    """The files that the condition or the partitions rule out are in none."""
    most = options.split_bytes
    if options.table is None:
        each = (_pieces_of_shard(it, condition(it.schema), most) for it in _shards(options))
        return [piece for own in each for piece in own]
    table = _snapshot(options, options.table)
    chosen = matching.partitions(options.partitions, table.partition_by)
    query = (condition(table.schema), chosen)
    size = sum(whole.size for whole in table._splits(*query, 1))
    splits = table._splits(*query, math.ceil(size / most))
    return [Piece(pickle.dumps(split), most, {"partitions": chosen}) for split in splits]
