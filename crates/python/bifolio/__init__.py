"""A columnar file format for Apache Arrow data: small, fast to scan and fast to look up."""

from bifolio._native import VERSION, Damage, File, IoStats, Receipt, Table
from bifolio._partitions import Availability, Between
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
    OutOfRangeError,
    StorageError,
    TimedOutError,
    UnsupportedError,
    VacuumedError,
)

__version__ = VERSION
__all__ = [
    "Availability",
    "Between",
    "CorruptionError",
    "Damage",
    "Error",
    "FencedError",
    "File",
    "FileWriter",
    "InvalidInputError",
    "InvalidTypeError",
    "IoStats",
    "LimitError",
    "NotFoundError",
    "OutOfRangeError",
    "Receipt",
    "StorageError",
    "Store",
    "Table",
    "TimedOutError",
    "UnsupportedError",
    "VacuumedError",
    "open",
    "write",
]

open = File
