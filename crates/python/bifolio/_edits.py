"""The arguments of a store's edits, in the forms that the native code takes."""

import math
from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import Literal, NamedTuple, TypeAlias

import pyarrow as pa

from bifolio._filters import Filter
from bifolio._native import Table
from bifolio._partitions import check_time
from bifolio._reports import Trigger
from bifolio._sources import Rows, as_arrow, as_stream, converting, is_pandas_frame
from bifolio._values import exact_array
from bifolio.errors import InvalidInputError, InvalidTypeError

SchemaRule: TypeAlias = Literal["unite", "new"]


class Replacing(NamedTuple):
    """The options of a replace."""

    valid_through: datetime | None
    trigger: Trigger
    has_new_schema: bool
    if_unchanged: Table | None


def replacing(
    valid_through: datetime | None, trigger: Trigger, schema: SchemaRule, if_unchanged: Table | None
) -> Replacing:
    check_time("valid_through", valid_through)
    if not isinstance(schema, str) or schema not in ("unite", "new"):
        error = InvalidInputError if isinstance(schema, str) else InvalidTypeError
        raise error(f'schema is "unite" or "new", not {schema!r}')
    return Replacing(valid_through, trigger, schema == "new", if_unchanged)


def as_names(names: str | Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def as_condition(where: Filter) -> Filter:
    if not isinstance(where, str | list | tuple):
        raise InvalidTypeError(f"where must be a filter, as SQL text or tuples, not {where!r}")
    # A read takes these for all rows, but here they are more likely a list of no keys.
    if not isinstance(where, str) and (not where or [] in where or () in where):
        raise InvalidInputError('where has no terms: to mean every row, pass "TRUE"')
    return where


def one_row(values: Mapping[str, object], schema: pa.Schema) -> pa.RecordBatch:
    """The values that an update sets."""
    if not isinstance(values, Mapping) or not all(isinstance(name, str) for name in values):
        raise InvalidTypeError("values must be a dict from the names of columns to their values")
    if not values:
        raise InvalidInputError("values must name at least one column")
    types = {field.name: field.type for field in schema}
    columns = {}
    for name, value in values.items():
        with converting(f"the value for column {name!r}"):
            columns[name] = _array_of(value, types.get(name, pa.null()))
    return pa.RecordBatch.from_pydict(columns)


def _array_of(value: object, wanted: pa.DataType) -> pa.Array:
    """The store changes no value, but Python has one kind of float, and no type for a map."""
    if isinstance(value, pa.Scalar):
        return pa.repeat(value, 1)
    if pa.types.is_map(wanted):
        return pa.array([value], wanted)
    array = exact_array([value])
    if (narrowed := _with_floats_of(array.type, wanted)) == array.type:
        return array
    rounded = array.cast(narrowed)
    if _infinities(rounded.to_pylist()) > _infinities(array.to_pylist()):
        raise ValueError(f"it is too large for {wanted}")
    return rounded


def _with_floats_of(own: pa.DataType, wanted: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(wanted):
        return _with_floats_of(own, wanted.value_type)
    if pa.types.is_floating(own) and pa.types.is_floating(wanted):
        return wanted
    if pa.types.is_list(own) and pa.types.is_nested(wanted) and hasattr(wanted, "value_type"):
        return pa.list_(_with_floats_of(own.value_type, wanted.value_type))
    if pa.types.is_struct(own) and pa.types.is_struct(wanted):
        types = {field.name: field.type for field in wanted}
        return pa.struct(
            {it.name: _with_floats_of(it.type, types.get(it.name, it.type)) for it in own}
        )
    return own


def _infinities(value: object) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return sum(map(_infinities, value))
    return int(value in (math.inf, -math.inf))


def without_row_labels(frame: Rows, columns: Iterable[str]) -> Rows:
    """A frame that was filtered or sorted has an unnamed index, which would be a new column."""
    is_new = frame.index.names == [None] and "__index_level_0__" not in columns
    return frame.reset_index(drop=True) if is_new else frame


def giving_batches(
    function: Callable[[pa.RecordBatch], Rows],
) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
    """The same function, with whatever it returns as one batch."""
    if not callable(function):
        raise InvalidTypeError(f"function must be callable, not a {type(function).__name__}")

    def call(rows: pa.RecordBatch) -> pa.RecordBatch:
        made = function(rows)
        with converting("the function's result"):
            if isinstance(made, Mapping):
                made = pa.table(made)
            elif is_pandas_frame(made):
                # `preserve_index=False` would also drop the type of the columns' labels.
                made = pa.Table.from_pandas(made.reset_index(drop=True))
            schema, batches = as_stream(as_arrow(made))
            parts = list(batches)
            if len(parts) == 1:
                return parts[0]
            whole = pa.Table.from_batches(parts, schema)
            return pa.record_batch([column.combine_chunks() for column in whole.columns], schema)

    return call
