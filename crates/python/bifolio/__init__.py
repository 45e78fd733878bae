"""A columnar file format for Apache Arrow data: small, fast to scan and fast to look up."""

from bifolio import _native
from bifolio._loader import Loader
from bifolio._native import Damage, Dataset, File, IoStats, Readable, Receipt, Table
from bifolio._partitions import Availability, Between, Partition
from bifolio._recover import Recovery, recover
from bifolio._reports import (
    Commit,
    Compaction,
    Defaults,
    Held,
    Problem,
    Repair,
    Stats,
    Vacuum,
    Version,
)
from bifolio._store import Store, repair
from bifolio._writer import FileWriter, write, write_dataset
from bifolio.errors import (
    ConflictError,
    CorruptionError,
    Error,
    ExistsError,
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
    "ConflictError",
    "CorruptionError",
    "Damage",
    "Dataset",
    "Defaults",
    "Error",
    "ExistsError",
    "FencedError",
    "File",
    "FileWriter",
    "Held",
    "InvalidInputError",
    "InvalidTypeError",
    "IoStats",
    "LimitError",
    "Loader",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "Partition",
    "Problem",
    "Readable",
    "Receipt",
    "Recovery",
    "Repair",
    "Stats",
    "StorageError",
    "Store",
    "Table",
    "TimedOutError",
    "UnsupportedError",
    "Vacuum",
    "VacuumedError",
    "Version",
    "dataset",
    "open",
    "recover",
    "repair",
    "write",
    "write_dataset",
]

dataset = Dataset
open = File
