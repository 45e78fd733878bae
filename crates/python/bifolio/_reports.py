"""What a store's calls return. They are no tuples, so that they can gain fields."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Self, TypeAlias

Trigger: TypeAlias = Literal["person", "schedule"]


class Version(int):
    """The version of a snapshot: a number, which also knows the rows that were only in the log.

    `str()` and JSON keep only the number, which names the table without those rows.

    Attributes:
        exact: Text that stands for the same rows, for where a pickle won't do.
    """

    exact: str

    def __new__(cls, number: int, exact: str | None = None) -> Self:
        version = super().__new__(cls, number)
        version.exact = exact or str(number)
        return version


@dataclass(frozen=True)
class Held:
    """Some rows, and the memory that they take."""

    rows: int
    bytes: int


@dataclass(frozen=True)
class Stats:
    """The rows that wait for the log, those in open blocks, and those on their way to files."""

    queued: Held
    active: Held
    pending: Held
    flush_error: str | None


@dataclass(frozen=True)
class Commit:
    """One version of a store. For a replace or a run, `trigger` tells who asked."""

    version: int
    time: datetime
    operation: str
    trigger: Trigger | None


@dataclass(frozen=True)
class Defaults:
    """How a table is partitioned that is created without saying so, as by its first append."""

    partition_by: dict[str, str | None]
    required: list[str]


@dataclass(frozen=True)
class Compaction:
    """How many files were merged, and into how many."""

    merged: int
    written: int


@dataclass(frozen=True)
class Vacuum:
    """The oldest version that can still be read, and the objects and bytes that were deleted."""

    oldest_version: int
    objects: int
    bytes: int


@dataclass(frozen=True)
class Problem:
    """Something in a store that is damaged or missing, and the table it harms if that is known."""

    table: str | None
    message: str


@dataclass(frozen=True)
class Repair:
    """What a repair did about one object, or would do. `lost_rows` is None where unknown."""

    object: str
    table: str | None
    lost_rows: int | None
    message: str
