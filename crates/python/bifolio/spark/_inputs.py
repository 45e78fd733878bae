"""What a read covers, cut into pieces that executors open for themselves."""

import math
import os
import pickle
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

import pyarrow as pa

from bifolio._filters import Condition
from bifolio._native import File, Table, list_objects
from bifolio.errors import InvalidInputError, NotFoundError
from bifolio.spark._names import Matching
from bifolio.spark._options import Options

_OPENS_AT_ONCE = 16
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Piece:
    """It stays pickled until it is read, or a plan would keep thousands of files open."""

    pickled: bytes
    size: int
    # What `scan` needs beside the query.
    keywords: dict[str, Any]


def _is_hidden(name: str) -> bool:
    return name.startswith((".", "_"))


def _names_under(folder: str, options: Options) -> list[str]:
    """The files at any depth that aren't hidden. No hidden local folder is entered."""
    if "://" in folder:
        keys = list_objects(folder, options.storage)
        return [key for key in keys if not any(map(_is_hidden, key.split("/")))]
    paths: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=_raise, followlinks=True):
        folders[:] = [name for name in folders if not _is_hidden(name)]
        paths += [Path(parent, name) for name in names if not _is_hidden(name)]
    return [path.relative_to(folder).as_posix() for path in paths]


def _raise(error: OSError) -> None:
    raise error


def _is_folder(path: str, options: Options) -> bool:
    if "://" not in path:
        return os.path.isdir(path)
    if path.endswith("/") or path.startswith("http"):
        return path.endswith("/")
    return any(list_objects(path, options.storage))


def _files(path: str, options: Options) -> list[str]:
    if not _is_folder(path, options):
        return [path]
    names = sorted(map(PurePosixPath, _names_under(path, options)))
    # Its files would have rows twice that were compacted, and lack those in the log.
    if any(name.parent.name == "manifest" and name.name.isdigit() for name in names):
        raise InvalidInputError(f"{path} holds a store: name a table with option table")
    files = [f"{path.rstrip('/')}/{name}" for name in names if name.suffix == ".bfo"]
    if not files:
        raise NotFoundError(f"there are no .bfo files in {path}")
    return files


def _for_each_file(options: Options, use: Callable[[File], _Result]) -> list[_Result]:
    paths = [file for path in options.paths for file in _files(path, options)]
    with ThreadPoolExecutor(_OPENS_AT_ONCE) as pool:
        return list(pool.map(lambda path: use(File(path, storage_options=options.storage)), paths))


def _snapshot(options: Options, name: str) -> Table:
    return options.open_store(read_only=True).table(name, options.version)


def schemas(options: Options) -> list[pa.Schema]:
    if options.table is not None:
        return [_snapshot(options, options.table).schema]
    return _for_each_file(options, lambda file: file.schema)


def _pieces_of_file(file: File, most_bytes: int) -> list[Piece]:
    pickled, count = pickle.dumps(file), min(len(file), math.ceil(file.size / most_bytes))
    ends = [0, *(len(file) * (number + 1) // count for number in range(count))]
    return [Piece(pickled, file.size // count, {"rows": range(*rows)}) for rows in pairwise(ends)]


def pieces(
    options: Options, condition: Callable[[pa.Schema], Condition | None], matching: Matching
) -> list[Piece]:
    """Of a table, the files that the condition or the partitions rule out are in none."""
    most = options.split_bytes
    if options.table is None:
        each = _for_each_file(options, lambda file: _pieces_of_file(file, most))
        return [piece for own in each for piece in own]
    table = _snapshot(options, options.table)
    chosen = matching.partitions(options.partitions, table.partition_by)
    query = (condition(table.schema), chosen)
    size = sum(whole.size for whole in table._splits(*query, 1))
    splits = table._splits(*query, math.ceil(size / most))
    return [Piece(pickle.dumps(split), most, {"partitions": chosen}) for split in splits]
