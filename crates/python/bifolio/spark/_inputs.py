"""What a read covers, cut into pieces that executors open for themselves."""

import os
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import TypeVar

import pyarrow as pa

from bifolio._native import File, list_objects
from bifolio.errors import InvalidInputError, NotFoundError
from bifolio.spark._options import Options

_OPENS_AT_ONCE = 16
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Piece:
    """It stays pickled until it is read, or a plan would keep thousands of files open."""

    pickled: bytes
    rows: range
    size: int


def _names_under(folder: str, options: Options) -> list[str]:
    if "://" in folder:
        return list_objects(folder, options.storage)
    walk = os.walk(folder, onerror=_raise, followlinks=True)
    paths = (Path(parent, name) for parent, _, names in walk for name in names)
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
    shown = (name for name in names if not any(part.startswith((".", "_")) for part in name.parts))
    files = [f"{path.rstrip('/')}/{name}" for name in shown if name.suffix == ".bfo"]
    if not files:
        raise NotFoundError(f"there are no .bfo files in {path}")
    return files


def _for_each_file(options: Options, use: Callable[[File], _Result]) -> list[_Result]:
    paths = [file for path in options.paths for file in _files(path, options)]
    with ThreadPoolExecutor(_OPENS_AT_ONCE) as pool:
        return list(pool.map(lambda path: use(File(path, storage_options=options.storage)), paths))


def schemas(options: Options) -> list[pa.Schema]:
    return _for_each_file(options, lambda file: file.schema)


def pieces(options: Options) -> Iterator[Piece]:
    def cut(file: File) -> list[Piece]:
        pickled, count = pickle.dumps(file), min(len(file), -(-file.size // options.split_bytes))
        ends = [0, *(len(file) * (number + 1) // count for number in range(count))]
        return [Piece(pickled, range(*rows), file.size // count) for rows in pairwise(ends)]

    for own in _for_each_file(options, cut):
        yield from own
