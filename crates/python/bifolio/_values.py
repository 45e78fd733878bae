"""Python's values as an Arrow array, without the changes that pyarrow makes to fit one type."""

import datetime
from typing import Any

import pyarrow as pa


def exact_array(values: list[Any]) -> pa.Array:
    array = pa.array(values)
    if pa.types.is_integer(array.type):
        _refuse_floats(values)
    exact = _exact_type(array.type, values)
    return array if exact == array.type else pa.array(values, exact)


def _refuse_floats(values: list[Any]) -> None:
    """pyarrow takes NumPy's float16 among integers for one of those."""
    if any(kind.__name__ == "float16" for kind in set(map(type, values))):
        raise ValueError("it has both integers and float16")


def _has_times(type: pa.DataType) -> bool:
    fields = map(type.field, range(type.num_fields))
    return pa.types.is_temporal(type) or any(_has_times(field.type) for field in fields)


def _exact_type(inferred: pa.DataType, values: list[Any]) -> pa.DataType:
    if not _has_times(inferred) or any(isinstance(value, pa.Scalar) for value in values):
        return inferred
    values = [value for value in values if value is not None]
    if pa.types.is_list(inferred):
        items = [item for value in values for item in value]
        return pa.list_(_exact_type(inferred.value_type, items))
    if pa.types.is_struct(inferred):
        members = {field.name: [value.get(field.name) for value in values] for field in inferred}
        return pa.struct({it.name: _exact_type(it.type, members[it.name]) for it in inferred})
    return _exact_time_type(inferred, values)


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
