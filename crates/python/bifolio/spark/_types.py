"""Arrow's types as Spark's, which are fewer."""

from collections.abc import Iterable
from contextlib import suppress

import pyarrow as pa
from pyspark.errors import PySparkTypeError
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import DataType, StructField, StructType

from bifolio._clusters import loses
from bifolio._layouts import plain_schema
from bifolio.errors import InvalidInputError
from bifolio.spark._names import Matching

_MAX_DECIMAL_DIGITS = 38
_WIDER = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
    pa.float16(): pa.float32(),
    pa.date64(): pa.date32(),
    pa.time32("s"): pa.time64("ns"),
    pa.time32("ms"): pa.time64("ns"),
}


def _nearest(kind: pa.DataType) -> pa.DataType:
    """A type with the same values, of those that PySpark converts."""

    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(_nearest(field.type))

    if isinstance(kind, pa.BaseExtensionType):
        return _nearest(kind.storage_type)
    if pa.types.is_dictionary(kind):
        return _nearest(kind.value_type)
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field))
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return pa.list_(inner(kind.value_field))
    if pa.types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision <= _MAX_DECIMAL_DIGITS:
        raise InvalidInputError(f"Spark has no {kind}")
    return _WIDER.get(kind, kind)


def spark_type(field: pa.Field) -> DataType | None:
    try:
        return from_arrow_type(_nearest(plain_schema(pa.schema([field]))[0].type))
    except (PySparkTypeError, InvalidInputError):
        return None


def spark_schema(
    schemas: Iterable[pa.Schema], columns: list[str] | None, matching: Matching
) -> StructType:
    """These columns, or all, matched by name. One that a file lacks is null in its rows."""
    fields: dict[str, pa.Field] = {}
    for schema in schemas:
        # Each is known by the name that was asked for, or else by the first that it had.
        if columns is None:
            pairs = zip(matching.spellings(schema.names, fields), schema.names, strict=True)
        else:
            pairs = zip(columns, matching.spellings(columns, schema.names), strict=True)
        for name, stored in pairs:
            positions = schema.get_all_field_indices(stored)
            if len(positions) > 1:
                raise InvalidInputError(f"two columns are named {stored!r}")
            if positions:
                field = schema.field(positions[0]).with_name(name)
                fields[name] = _wider(fields.get(name, field), field, matching)
    return StructType([_spark_field(fields, name) for name in columns or fields])


def _wider(one: pa.Field, other: pa.Field, matching: Matching) -> pa.Field:
    if one.type == other.type:
        return one
    with suppress(pa.ArrowException):
        plain = (plain_schema(pa.schema([field]))[0] for field in (one, other))
        first, second = (field.with_type(_nearest(field.type)) for field in plain)
        nearest = [pa.schema([first]), pa.schema(matching.fields([second], [first]))]
        wider = pa.unify_schemas(nearest, promote_options="permissive")[0]
        if not any(loses(pa.types.is_decimal, each[0].type, wider.type) for each in nearest):
            return wider
    raise InvalidInputError(
        f"column {one.name!r} is {one.type} in one file and {other.type} in another"
    )


def _spark_field(fields: dict[str, pa.Field], name: str) -> StructField:
    if name not in fields:
        raise InvalidInputError(f"there is no column {name!r}")
    if (kind := spark_type(fields[name])) is None:
        raise InvalidInputError(
            f"Spark has no type for column {name!r}, a {fields[name].type}: "
            "choose others with option columns"
        )
    return StructField(name, kind)


def conform(table: pa.Table, schema: pa.Schema) -> list[pa.RecordBatch]:
    """The rows with exactly that schema, by Arrow's safe casts."""

    def column(field: pa.Field) -> pa.ChunkedArray | pa.Array:
        if field.name not in table.schema.names:
            return pa.nulls(len(table), field.type)
        try:
            return table[field.name].cast(field.type)
        except pa.ArrowException as error:
            raise InvalidInputError(
                f"column {field.name!r} doesn't fit Spark's type ({error}): "
                "give it another with schema(), or choose others with option columns"
            ) from None

    return list(pa.Table.from_arrays(list(map(column, schema)), schema=schema).to_batches())
