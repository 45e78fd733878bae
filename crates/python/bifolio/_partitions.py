"""Choosing a table's partitions, and what a store tells of them."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from bifolio._sources import converting
from bifolio.errors import InvalidInputError, InvalidTypeError

Value: TypeAlias = bool | int | str | dt.date | None
# A value as it passes to and from the native module, where a date or a time is a unit and a number.
_Native: TypeAlias = bool | int | str | tuple[str, int] | None
_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


class Between(NamedTuple):
    """The partitions from `first` to `last`, both included. None leaves an end open."""

    first: Value = None
    last: Value = None


Choice: TypeAlias = Value | Between | Iterable[Value | Between | range]
Partitions: TypeAlias = Mapping[str, Choice]


@dataclass(frozen=True)
class Partition:
    """A partition's value in each partition column, and its number of rows."""

    values: dict[str, Value]
    rows: int


@dataclass(frozen=True)
class Availability:
    """Which partitions are present: those with a row, and those that a replace or a run covered.

    Attributes:
        column: The partition column that the next three are along.
        min: The first partition that is present.
        max: The last.
        holes: The stretches between those that are missing.
        valid_through: What a writer last declared. With `groups`, the earliest of theirs.
        groups: Each value of the other required columns, with the same for it alone.
    """

    column: str | None
    min: Value
    max: Value
    holes: list[Between]
    valid_through: dt.datetime | None
    groups: list[tuple[dict[str, Value], "Availability"]]


class _Span(NamedTuple):
    first: _Native
    last: _Native
    has_last: bool


class Chosen(NamedTuple):
    """Each column with its values and its ranges, as the native module reads them."""

    columns: list[tuple[str, list[_Native], list[_Span]]]


def normalize(partitions: Partitions | Chosen) -> Chosen:
    if isinstance(partitions, Chosen):
        return partitions
    if not isinstance(partitions, Mapping):
        raise InvalidTypeError(f'partitions must be a dict such as {{"day": 1}}: {partitions!r}')
    return Chosen([(column, *_choices(choice)) for column, choice in partitions.items()])


def as_keywords(partitions: Partitions | Chosen | None) -> dict[str, Any]:
    """For each later `scan` of a table, or of a file, which has no such argument."""
    return {} if partitions is None else {"partitions": normalize(partitions)}


def _choices(choice: Any) -> tuple[list[_Native], list[_Span]]:
    is_one = isinstance(choice, str | bytes | tuple | range | Mapping | pa.Scalar)
    values: list[_Native] = []
    spans = []
    for each in [choice] if is_one or not isinstance(choice, Iterable) else choice:
        match each:
            case Between(first, last):
                spans.append(_Span(_to_native(first), _to_native(last), True))
            case range(step=1):
                spans.append(_Span(_to_native(each.start), _to_native(each.stop), False))
            case range():
                values += map(_to_native, each)
            case tuple():
                raise InvalidTypeError(
                    f"partitions: {each!r} may mean values or a range: use a list or Between"
                )
            case _:
                values.append(_to_native(each))
    return values, spans


def _to_native(value: Any) -> _Native:
    with converting("partitions"):
        # This takes NumPy's scalars too, and refuses integers of over 64 bits.
        scalar = value if isinstance(value, pa.Scalar) else pa.scalar(value)
        plain = scalar.as_py()
    match plain:
        case None | bool() | int() | str():
            return plain
        case dt.datetime():
            moment = plain.replace(tzinfo=plain.tzinfo or dt.UTC)
            microseconds = (moment - _EPOCH) // dt.timedelta(microseconds=1)
            # Nanoseconds after the start of a period mustn't pass for its start.
            is_finer = getattr(value, "nanosecond", 0) or getattr(plain, "nanosecond", 0)
            return "microseconds", microseconds | 1 if is_finer else microseconds
        case dt.date():
            return "days", (plain - _EPOCH.date()).days
    raise InvalidTypeError(f"partitions: {value!r} is no string, integer, boolean, date or time")


def _from_native(value: _Native) -> Value:
    if not isinstance(value, tuple):
        return value
    unit, number = value
    moment = _EPOCH + dt.timedelta(**{unit: number})
    return moment.date() if unit == "days" else moment


def _named(values: Iterable[tuple[str, _Native]]) -> dict[str, Value]:
    return {column: _from_native(value) for column, value in values}


def partition(values: list[tuple[str, _Native]], rows: int) -> Partition:
    return Partition(_named(values), rows)


def availability(
    column: str | None,
    ends: tuple[_Native, _Native],
    holes: list[tuple[_Native, _Native]],
    valid_through: dt.datetime | None,
    groups: list[tuple[list[tuple[str, _Native]], Availability]],
) -> Availability:
    first, last = map(_from_native, ends)
    missing = [Between(*map(_from_native, hole)) for hole in holes]
    each = [(_named(values), own) for values, own in groups]
    return Availability(column, first, last, missing, valid_through, each)


def check_time(name: str, time: object) -> None:
    """A local time would mean another instant on each machine."""
    if isinstance(time, dt.datetime) and time.utcoffset() is None:
        raise InvalidInputError(f"{name} needs a time zone, such as datetime.UTC: {time!r}")
