"""A columnar file format for Apache Arrow data: small, fast to scan and fast to look up."""

from bifolio._native import VERSION, Damage, File, IoStats
from bifolio._writer import FileWriter, write
from bifolio.errors import (
    CorruptionError,
    Error,
    InvalidInputError,
    LimitError,
    NotFoundError,
    StorageError,
    UnsupportedError,
)

__version__ = VERSION
__all__ = [
    "CorruptionError",
    "Damage",
    "Error",
    "File",
    "FileWriter",
    "InvalidInputError",
    "IoStats",
    "LimitError",
    "NotFoundError",
    "StorageError",
    "UnsupportedError",
    "open",
    "write",
]

open = File
