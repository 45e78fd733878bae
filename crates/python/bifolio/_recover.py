"""Getting the sound rows out of a damaged file."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from bifolio import _native
from bifolio._native import Damage
from bifolio._writer import Column


@dataclass(frozen=True, kw_only=True)
class Recovery:
    """What `recover` wrote, and what it couldn't.

    Attributes:
        rows: How many rows it wrote.
        missing_rows: The rows that it left out, by their numbers in the damaged file.
        missing_from: If the end of the file is lost, the row after its last checkpoint. Any rows
            from that one on are missing too.
        damage: What is wrong with the file.
    """

    rows: int
    missing_rows: list[range]
    missing_from: int | None
    damage: list[Damage]


def recover(
    path: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    columns: Iterable[Column] | None = None,
    storage_options: Mapping[str, object] | None = None,
) -> Recovery:
    """Write the sound rows of a file that is damaged, cut short or unfinished to a new one.

    A row is sound if all of its `columns` are. A file that has lost its end gives back the rows up
    to its last checkpoint. The output is written as by `write`, in place of any that is there.

    >>> bifolio.write(pyarrow.table({"id": [1, 2]}), "ids.bfo")
    >>> bifolio.recover("ids.bfo", "rescued.bfo")
    Recovery(rows=2, missing_rows=[], missing_from=None, damage=[])
    """
    report = _native.recover(path, output, columns, storage_options)
    report["missing_rows"] = [range(*rows) for rows in report["missing_rows"]]
    return Recovery(**report)
