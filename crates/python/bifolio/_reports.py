"""What a store's calls return."""

from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

Trigger: TypeAlias = Literal["person", "schedule"]


class Held(NamedTuple):
    """Some rows, and the memory that they take."""

    rows: int
    bytes: int


class Stats(NamedTuple):
    """The rows that wait for the log, those in open blocks, and those on their way to files."""

    queued: Held
    active: Held
    pending: Held
    flush_error: str | None


class Commit(NamedTuple):
    """One version of a store. For a replace or a run, `trigger` tells who asked."""

    version: int
    time: datetime
    operation: str
    trigger: Trigger | None


class Defaults(NamedTuple):
    """How a table is partitioned that is created without saying so, as by its first append."""

    partition_by: dict[str, str | None]
    required: list[str]


class Compaction(NamedTuple):
    """How many files were merged, and into how many."""

    merged: int
    written: int


class Vacuum(NamedTuple):
    """The oldest version that can still be read, and the objects and bytes that were deleted."""

    oldest_version: int
    objects: int
    bytes: int
