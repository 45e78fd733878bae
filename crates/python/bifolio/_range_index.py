"""A pandas `RangeIndex` with a name as a column, which can follow its rows anywhere.

`set_index` makes such an index of consecutive numbers, and pyarrow records it only in the metadata.
"""

import json
from typing import Any

import pyarrow as pa

_UNNAMED = "__index_level_0__"


def _named_range(schema: pa.Schema) -> dict[str, Any] | None:
    try:
        frame = schema.pandas_metadata
    except ValueError:
        return None
    match frame:
        case {
            "index_columns": [{"name": name, "start": int(), "stop": int(), "step": int(step)}],
            "columns": list(),
        } if name is not None and step != 0:
            level: dict[str, Any] = frame["index_columns"][0]
            return level
    return None


def would_lose_index(own: pa.Schema, declared: pa.Schema) -> bool:
    """Whether the rows have a named range for which `declared` has neither a range nor a column."""
    level = _named_range(own)
    return level is not None and _named_range(declared) is None and level["name"] not in own.names


def schema_with_index_column(schema: pa.Schema) -> pa.Schema:
    """The schema that `preserve_index=True` would have given."""
    if (level := _named_range(schema)) is None:
        return schema
    name = level["name"]
    field_name = _UNNAMED if str(name) in schema.names else str(name)
    frame = schema.pandas_metadata
    frame["index_columns"] = [field_name]
    types = {"pandas_type": "int64", "numpy_type": "int64", "metadata": None}
    frame["columns"].append({"name": name, "field_name": field_name, **types})
    metadata = schema.metadata | {b"pandas": json.dumps(frame)}
    return schema.append(pa.field(field_name, pa.int64())).with_metadata(metadata)


def with_index_column(table: pa.Table) -> pa.Table:
    if (level := _named_range(table.schema)) is None:
        return table
    labels = range(level["start"], level["stop"], level["step"])
    # A slice of a table keeps the index of the whole.
    if len(labels) != len(table):
        return table
    column = pa.array(labels, pa.int64())
    return pa.Table.from_arrays(
        [*table.columns, column], schema=schema_with_index_column(table.schema)
    )
