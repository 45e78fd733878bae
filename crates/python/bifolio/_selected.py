"""Unpickles what `select` has made."""

from typing import Any


def unpickle(whole: tuple[Any, ...], columns: list[tuple[str | int, ...]]) -> Any:
    """`whole` is what `__reduce__` gives for all the columns."""
    construct, arguments, *state = whole
    readable = construct(*arguments)
    if state:
        readable.__setstate__(*state)
    return readable.select(columns)
