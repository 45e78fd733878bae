"""Filters in the one form that the native module reads, and pyarrow.parquet's tuples as that."""

import datetime
import decimal
import uuid
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from bifolio._sources import is_polars_series
from bifolio.errors import InvalidInputError, InvalidTypeError

Constant: TypeAlias = tuple[str, object]
# These stand for themselves, as a call for each of many keys would take longer than the search.
Plain: TypeAlias = str | int | float | bytes

_PLAIN_TYPES = {str, int, float, bytes}
_EPOCH = datetime.datetime(1970, 1, 1)
_NANOS_IN = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Times(NamedTuple):
    """Many constants of one kind of time, as counts of that many nanoseconds."""

    kind: str
    unit: int
    counts: list[int | None]


Constants: TypeAlias = tuple[Constant | Plain, ...] | Times


class Test(NamedTuple):
    """The operator is `in`, `<`, `<=`, `>`, `>=`, `is null`, `starts with`, `ends with`,
    `contains`, `like`, `ilike`, `matches` or `has item`. In a LIKE pattern, a backslash escapes."""

    column: object
    operator: str
    values: Constants = ()
    is_negated: bool = False
    # The steps from the column to what is tested: a key of a map, or None for a length.
    lenses: tuple[Constant | None, ...] = ()


class Pair(NamedTuple):
    """A comparison of two columns."""

    left: object
    operator: str
    right: object
    is_negated: bool = False


class Hint(NamedTuple):
    """A test that keeps every row of a file whose columns can't answer it."""

    hinted: Test | Pair


class Join(NamedTuple):
    """True where all of its terms are, or else any of them. A string among them is SQL."""

    needs_all: bool
    terms: tuple["Condition", ...]


class Renamed(NamedTuple):
    """SQL with other columns in place of those that it names."""

    sql: str
    rename: Callable[[list[str]], tuple[str, ...]]


Condition: TypeAlias = Test | Hint | Join | Renamed | str
_Term: TypeAlias = tuple[str | int | tuple[str | int, ...], str, Any]
Filter: TypeAlias = Condition | Sequence[_Term] | Sequence[Sequence[_Term]]


def normalize(filter: Any) -> Test | Hint | Join | Renamed:
    if isinstance(filter, Test | Hint | Join | Renamed):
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
            return Test(column, "in", constants(value), operator == "not in")
    raise InvalidInputError(f"no operator {operator!r}: use ==, !=, <, <=, >, >=, in or not in")


def constants(collection: Any) -> Constants:
    """The same as `constant` of each, but quicker for many."""
    # Its values as Python's would lose their nanoseconds.
    if is_polars_series(collection):
        collection = collection.to_arrow()
    if isinstance(collection, pa.Array | pa.ChunkedArray):
        if _is_counted_time(collection.type):
            return _times(collection)
        collection = collection.to_pylist()
    elif _is_numpy_numbers(collection):
        collection = collection.tolist()
    values = tuple(collection)
    types = set(map(type, values))
    if types <= _PLAIN_TYPES:
        return values
    if types == {datetime.date}:
        return _times(pa.array(values, pa.date32()))
    if types == {datetime.datetime} and all(value.tzinfo is None for value in values):
        return _times(pa.array(values, pa.timestamp("us")))
    return tuple(map(constant, values))


def _is_numpy_numbers(collection: object) -> bool:
    kind = getattr(getattr(collection, "dtype", None), "kind", None)
    return kind in ("i", "u", "f") and hasattr(collection, "tolist")


def _is_counted_time(kind: pa.DataType) -> bool:
    return hasattr(kind, "unit") or bool(pa.types.is_date(kind))


def _times(array: pa.Array | pa.ChunkedArray) -> Times:
    counts = array.cast(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return Times(*_time_kind(array.type), counts.to_pylist())


def _time_kind(kind: pa.DataType) -> tuple[str, int]:
    """The kind of constant for a type of dates or times, and the nanoseconds in its unit."""
    if pa.types.is_date32(kind):
        return "datetime", 86_400 * 10**9
    if pa.types.is_date64(kind):
        return "datetime", _NANOS_IN["ms"]
    if pa.types.is_timestamp(kind):
        return "instant" if kind.tz else "datetime", _NANOS_IN[kind.unit]
    return "duration" if pa.types.is_duration(kind) else "time", _NANOS_IN[kind.unit]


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
    if not scalar.is_valid or not _is_counted_time(kind):
        return constant(scalar.as_py())
    # Python's own types would lose nanoseconds, and the years past 9999.
    name, unit = _time_kind(kind)
    return name, scalar.value * unit
