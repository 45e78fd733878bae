"""Filters in the one form that the native module reads, and pyarrow.parquet's tuples as that."""

import datetime
import decimal
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from bifolio.errors import InvalidInputError, InvalidTypeError

Constant: TypeAlias = tuple[str, object]

_EPOCH = datetime.datetime(1970, 1, 1)
_NANOS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Test(NamedTuple):
    """The operator is `in`, `<`, `<=`, `>`, `>=`, `is null`, `starts with`, `ends with` or
    `contains`. A string or an integer may stand for itself among the values."""

    column: object
    operator: str
    values: tuple[Constant | str | int, ...] = ()
    is_negated: bool = False


class Join(NamedTuple):
    """True where all of its terms are, or else any of them. A string among them is SQL."""

    needs_all: bool
    terms: tuple["Condition", ...]


class Renamed(NamedTuple):
    """SQL with other columns in place of those that it names."""

    sql: str
    rename: Callable[[list[str]], tuple[str, ...]]


Condition: TypeAlias = Test | Join | Renamed | str
_Term: TypeAlias = tuple[str | int | tuple[str | int, ...], str, Any]
Filter: TypeAlias = Condition | Sequence[_Term] | Sequence[Sequence[_Term]]


def normalize(filter: Any) -> Test | Join | Renamed:
    if isinstance(filter, Test | Join | Renamed):
        return filter
    if not isinstance(filter, list | tuple):
        raise InvalidTypeError(f"a filter is SQL text or a list of tuples, not {filter!r}")
    if all(map(_is_term, filter)):
        filter = [filter]
    if not all(isinstance(terms, list | tuple) and all(map(_is_term, terms)) for terms in filter):
        raise InvalidInputError(f"a filter's terms are (column, operator, value): got {filter!r}")
    return Join(False, tuple(Join(True, tuple(_test(*term) for term in terms)) for terms in filter))


def _is_term(term: Any) -> bool:
    return isinstance(term, list | tuple) and len(term) == 3 and isinstance(term[1], str)


def _test(column: object, operator: str, value: Any) -> Test:
    match operator:
        case "<" | "<=" | ">" | ">=":
            return Test(column, operator, (constant(value),))
        case "=" | "==" | "!=":
            return Test(column, "in", (constant(value),), operator == "!=")
        case "in" | "not in":
            if isinstance(value, str | bytes) or not isinstance(value, Iterable):
                raise InvalidTypeError(f"{operator!r} takes a collection of values, not {value!r}")
            values = tuple(value)
            # A call for each of many keys would take longer than the search.
            if not set(map(type, values)) <= {str, int}:
                values = tuple(map(constant, values))
            return Test(column, "in", values, operator == "not in")
    raise InvalidInputError(f"no operator {operator!r}: use ==, !=, <, <=, >, >=, in or not in")


def _nanos(span: datetime.timedelta) -> int:
    return ((span.days * 86_400 + span.seconds) * 10**6 + span.microseconds) * 1000


def constant(value: Any) -> Constant:
    """A kind of value, and the value in the form that the native module reads for it."""
    match value:
        case None:
            return "null", None
        case bool():
            return "bool", value
        case int():
            return "decimal", str(int(value))
        case float():
            return "float", value
        case str():
            return "str", value
        case bytes() | bytearray() | memoryview():
            return "bytes", bytes(value)
        case uuid.UUID():
            return "bytes", value.bytes
        case decimal.Decimal():
            return ("decimal", str(value)) if value.is_finite() else ("float", float(value))
        case datetime.date() | datetime.time() | datetime.timedelta():
            return _temporal(value)
        case pa.Scalar():
            return _scalar(value)
    try:
        return _scalar(pa.scalar(value))  # NumPy's scalars
    except (pa.ArrowException, TypeError) as error:
        raise InvalidTypeError(f"a filter can't compare with {value!r}") from error


def _temporal(value: datetime.date | datetime.time | datetime.timedelta) -> Constant:
    if value != value:  # pandas' NaT
        return "null", None
    # pandas' subclasses have nanoseconds too.
    nanos = getattr(value, "nanosecond", 0) + getattr(value, "nanoseconds", 0)
    match value:
        case datetime.timedelta():
            return "duration", _nanos(value) + nanos
        case datetime.datetime():
            nanos += _nanos(datetime.datetime.combine(value.date(), value.time()) - _EPOCH)
            offset = value.utcoffset()
            return ("datetime", nanos) if offset is None else ("instant", nanos - _nanos(offset))
        case datetime.date():
            return "datetime", _nanos(value - _EPOCH.date())
        case _ if value.tzinfo is None:
            return "time", _nanos(datetime.datetime.combine(_EPOCH, value) - _EPOCH)
    raise InvalidInputError(f"a filter can't compare with {value!r}: times of day have no zone")


def _scalar(scalar: Any) -> Constant:
    kind = scalar.type
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise InvalidTypeError(f"a filter can't compare with {scalar.as_py()!r}")
    if not scalar.is_valid or not hasattr(kind, "unit"):
        return constant(scalar.as_py())
    # Python's own types would lose nanoseconds, and the years past 9999.
    nanos = scalar.value * _NANOS_IN[kind.unit]
    if pa.types.is_timestamp(kind):
        return "instant" if kind.tz else "datetime", nanos
    return "duration" if pa.types.is_duration(kind) else "time", nanos
