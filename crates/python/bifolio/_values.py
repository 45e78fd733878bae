"""Python's values as an Arrow array, without the changes that pyarrow makes to fit one type."""

import datetime
from collections.abc import Iterable
from itertools import chain
from typing import Any

import pyarrow as pa

# Among values of the first kind, pyarrow takes those of the named classes for more of the same.
_MIXTURES = {
    pa.types.is_integer: ("integers", {"bool", "bool_", "float16"}),
    pa.types.is_floating: ("floats", {"bool", "bool_"}),
    pa.types.is_binary: ("bytes", {"str"}),
}


def exact_array(values: list[Any]) -> pa.Array:
    array = pa.array(values)
    exact = _exact_type(array.type, values)
    return array if exact == array.type else pa.array(values, exact)


def _exact_type(inferred: pa.DataType, values: Iterable[Any]) -> pa.DataType:
    """It goes through the values only where pyarrow may have changed them."""
    for is_kind, (name, strangers) in _MIXTURES.items():
        if is_kind(inferred):
            classes = {base.__name__ for kind in set(map(type, values)) for base in kind.__mro__}
            if mixed := classes & strangers:
                raise ValueError(f"it has both {name} and {min(mixed)}")
            return inferred
    if pa.types.is_temporal(inferred):
        return _exact_time_type(inferred, [value for value in values if value is not None])
    # Arrays and scalars have their own types.
    if pa.types.is_list(inferred):
        lists = (value for value in values if isinstance(value, list | tuple | set))
        item = _exact_type(inferred.value_type, chain.from_iterable(lists))
        return inferred if item == inferred.value_type else pa.list_(item)
    if pa.types.is_struct(inferred):
        dicts = [value for value in values if isinstance(value, dict)]
        return pa.struct([_exact_field(field, dicts) for field in inferred])
    return inferred


def _exact_field(inferred: pa.Field, dicts: list[dict[str, Any]]) -> pa.Field:
    values = (members.get(inferred.name) for members in dicts)
    return inferred.with_type(_exact_type(inferred.type, values))


def _exact_time_type(inferred: pa.DataType, values: list[Any]) -> pa.DataType:
    if len(kinds := sorted(set(map(_kind, values)))) > 1:
        raise ValueError(f"it has both {kinds[0]} and {kinds[1]}")
    if kinds == ["a time with a zone"]:
        raise ValueError("Arrow has no type for a time of day with a zone")
    if pa.types.is_timestamp(inferred) and any(getattr(it, "nanosecond", 0) for it in values):
        return pa.timestamp("ns", inferred.tz)
    if pa.types.is_duration(inferred) and any(getattr(it, "nanoseconds", 0) for it in values):
        return pa.duration("ns")
    return inferred


def _kind(value: object) -> str:
    # A datetime is a date too.
    kinds = (datetime.datetime, datetime.date, datetime.time, datetime.timedelta)
    kind = next((kind for kind in kinds if isinstance(value, kind)), type(value))
    has_zone = getattr(value, "tzinfo", None) is not None
    return f"a {kind.__name__}" + (" with a zone" if has_zone else "")
