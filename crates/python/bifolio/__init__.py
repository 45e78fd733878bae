"""A columnar file format for Apache Arrow data: small, fast to scan and fast to look up."""

from bifolio import _native
from bifolio._native import Damage, File, IoStats, Receipt, Table
from bifolio._partitions import Availability, Between, Partition
from bifolio._reports import Commit, Compaction, Defaults, Held, Problem, Stats, Vacuum
from bifolio._store import Store
from bifolio._writer import FileWriter, write
from bifolio.errors import (
    CorruptionError,
    Error,
    FencedError,
    InvalidInputError,
    InvalidTypeError,
    LimitError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    StorageError,
    TimedOutError,
    UnsupportedError,
    VacuumedError,
)

__version__ = _native.VERSION
__all__ = [
    "Availability",
    "Between",
    "Commit",
    "Compaction",
    "CorruptionError",
    "Damage",
    "Defaults",
    "Error",
    "FencedError",
    "File",
    "FileWriter",
    "Held",
    "InvalidInputError",
    "InvalidTypeError",
    "IoStats",
    "LimitError",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Partition",
    "Problem",
    "Receipt",
    "Stats",
    "StorageError",
    "Store",
    "Table",
    "TimedOutError",
    "UnsupportedError",
    "Vacuum",
    "VacuumedError",
    "open",
    "write",
]

open = File
