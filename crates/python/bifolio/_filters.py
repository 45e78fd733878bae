"""Brings pyarrow.parquet's filter tuples into the one form that the native module reads."""

import datetime
import decimal
import uuid
from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from bifolio.errors import InvalidInputError

Literal = tuple[str, object]
Term = tuple[object, str, list[Literal]]

_EPOCH = datetime.datetime(1970, 1, 1)
_NANOS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


def normalize(filter: Any) -> list[list[Term]]:
    """Return alternatives, each a list of terms that must all hold."""
    if not isinstance(filter, list | tuple):
        raise InvalidInputError(f"a filter is SQL text or a list of tuples, not {filter!r}")
    if all(map(_is_term, filter)):
        filter = [filter]
    if not all(isinstance(terms, list | tuple) and all(map(_is_term, terms)) for terms in filter):
        raise InvalidInputError(f"a filter's terms are (column, operator, value): got {filter!r}")
    return [[_term(*term) for term in terms] for terms in filter]


def _is_term(term: Any) -> bool:
    return isinstance(term, list | tuple) and len(term) == 3 and isinstance(term[1], str)


def _term(column: object, operator: str, value: Any) -> Term:
    if operator not in ("in", "not in"):
        return column, operator, [_literal(value)]
    if isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise InvalidInputError(f"{operator!r} takes a collection of values, not {value!r}")
    return column, operator, [_literal(each) for each in value]


def _nanos(span: datetime.timedelta) -> int:
    return ((span.days * 86_400 + span.seconds) * 10**6 + span.microseconds) * 1000


def _literal(value: Any) -> Literal:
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
        raise InvalidInputError(f"a filter can't compare with {value!r}") from error


def _temporal(value: datetime.date | datetime.time | datetime.timedelta) -> Literal:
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


def _scalar(scalar: Any) -> Literal:
    kind = scalar.type
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        raise InvalidInputError(f"a filter can't compare with {scalar.as_py()!r}")
    if not scalar.is_valid or not hasattr(kind, "unit"):
        return _literal(scalar.as_py())
    # Python's own types would lose nanoseconds, and the years past 9999.
    nanos = scalar.value * _NANOS_IN[kind.unit]
    if pa.types.is_timestamp(kind):
        return "instant" if kind.tz else "datetime", nanos
    return "duration" if pa.types.is_duration(kind) else "time", nanos
