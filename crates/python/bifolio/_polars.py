"""A file, a dataset or a table as a Polars `LazyFrame`."""

import io
import json
import operator
from collections.abc import Iterator
from functools import reduce
from typing import Any

import polars as pl
import pyarrow as pa
from polars.exceptions import PanicException, PolarsError
from polars.io.plugins import register_io_source

from bifolio._layouts import plain_schema, plain_tables
from bifolio._native import Readable
from bifolio._partitions import Partitions, as_keywords
from bifolio._pushdown import UNKNOWN, Column, Outcome, compare, outcome
from bifolio.errors import InvalidInputError

_COMPARISONS = {"Eq": "==", "NotEq": "!=", "Lt": "<", "LtEq": "<=", "Gt": ">", "GtEq": ">="}
_JOINS = {
    "And": operator.and_,
    "LogicalAnd": operator.and_,
    "Or": operator.or_,
    "LogicalOr": operator.or_,
}
_BOUNDS = {"Both": (">=", "<="), "Left": (">=", "<"), "Right": (">", "<="), "None": (">", "<")}


def _frame(table: pa.Table) -> pl.DataFrame:
    frame = pl.DataFrame(table)
    # Polars makes up a name for a column whose own is empty.
    frame.columns = table.column_names
    return frame


def _type_of(field: pa.Field) -> pl.DataType | None:
    try:
        return _frame(pa.Table.from_batches([], pa.schema([field]))).dtypes[0]
    except (PolarsError, PanicException):
        return None


def lazy_frame(source: Readable, partitions: Partitions | None = None) -> pl.LazyFrame:
    chosen = as_keywords(partitions)
    schema, types, to_expand = source.schema, {}, set()
    for field in schema:
        if field.name in types:
            raise InvalidInputError(f"Polars can't have two columns named {field.name!r}")
        if (kind := _type_of(field)) is None:
            to_expand.add(field.name)
            kind = _type_of(plain_schema(pa.schema([field]))[0])
        if kind is None:
            raise InvalidInputError(
                f"Polars has no type for column {field.name!r}, a {field.type}: "
                "give it the others with polars.from_arrow(read(columns))"
            )
        types[field.name] = kind

    def scan(
        columns: list[str] | None, predicate: pl.Expr | None, rows: int | None, _: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = list(types) if columns is None else columns
        used = wanted if predicate is None else wanted + predicate.meta.root_names()
        # Polars counts the rows before it filters them, and we count after.
        can_push = predicate is not None and rows is None
        pushed = _Translator(schema, types).outcome(predicate).filter() if can_push else None
        reader = source.scan([(name,) for name in used], pushed, limit=rows, **chosen)
        as_they_are = (pa.Table.from_batches([batch]) for batch in reader)
        for table in as_they_are if to_expand.isdisjoint(used) else plain_tables(reader):
            frame = _frame(table)
            frame = frame if predicate is None else frame.filter(predicate)
            yield frame if frame.columns == wanted else frame[:, : len(wanted)]

    return register_io_source(scan, schema=types, is_pure=True)


class _Translator:
    """Reads the JSON form of an expression, in which Polars has made every cast explicit."""

    def __init__(self, schema: pa.Schema, types: dict[str, pl.DataType]) -> None:
        self._schema, self._types = schema, types

    def outcome(self, predicate: Any) -> Outcome:
        try:
            # A float stays text until its width is known, or it would be rounded twice.
            tree = json.loads(predicate.meta.serialize(format="json"), parse_float=str)
            return outcome(self._operand(tree))
        except (PolarsError, RecursionError):
            return UNKNOWN

    def _operand(self, node: Any) -> Column | pa.Scalar | Outcome | None:
        match node:
            case {"Column": str(name)}:
                return Column.find(self._schema, [name])
            case {"Literal": {"Scalar": dict()} | {"Series": list()}}:
                return _scalar(node)
            case {"Alias": [inner, str()]}:
                return self._operand(inner)
            case {"BinaryExpr": {"op": str(name)}} if name in _JOINS:
                terms = (outcome(self._operand(term)) for term in _chain(node, name))
                return reduce(_JOINS[name], terms)
            case {"BinaryExpr": {"left": left, "op": str(name), "right": right}}:
                operands = self._operand(left), self._operand(right)
                return (
                    self._compare(_COMPARISONS[name], *operands) if name in _COMPARISONS else None
                )
            case {"Function": {"input": inputs, "function": function}}:
                return self._call(function, list(map(self._operand, inputs)))
        return None

    def _compare(self, operator: str, left: Any, right: Any) -> Outcome:
        # An enum is ordered as its values were listed, not as strings.
        columns = (operand for operand in (left, right) if isinstance(operand, Column))
        if operator not in ("==", "!=") and any(map(self._is_enum, columns)):
            return UNKNOWN
        return compare(operator, left, right, nan_is_greatest=True)

    def _is_enum(self, column: Column) -> bool:
        kind: Any = self._types[column.path[0]]
        for name in column.path[1:]:
            kind = kind.to_schema()[name]
        return isinstance(kind, pl.Enum)

    def _call(self, function: Any, operands: list[Any]) -> Column | Outcome | None:
        match function, operands:
            case {"StructExpr": {"FieldByName": str(name)}}, [Column(path)]:
                return Column.find(self._schema, [*path, name])
            case {"Boolean": "AllHorizontal"}, [_, *_]:
                return reduce(operator.and_, map(outcome, operands))
            case {"Boolean": "AnyHorizontal"}, [_, *_]:
                return reduce(operator.or_, map(outcome, operands))
            case {"Boolean": "Not"}, [operand]:
                return ~outcome(operand)
            case {"Boolean": "IsNull"}, [Column() as column]:
                return column.is_null()
            case {"Boolean": "IsNotNull"}, [Column() as column]:
                return ~column.is_null()
            case {"Boolean": {"IsIn": _}}, [Column() as column, pa.LargeListScalar() as values]:
                return column.is_in(values.values) if values.is_valid else None
            case {"Boolean": {"IsBetween": {"closed": closed}}}, [tested, low, high]:
                above, below = _BOUNDS[closed]
                return self._compare(above, tested, low) & self._compare(below, tested, high)
            case {"StringExpr": "StartsWith"}, [Column() as column, pa.Scalar() as prefix]:
                return column.has_text("starts with", prefix)
            case {"StringExpr": "EndsWith"}, [Column() as column, pa.Scalar() as suffix]:
                return column.has_text("ends with", suffix)
            case {"StringExpr": {"Contains": {"literal": True}}}, [
                Column() as column,
                pa.Scalar() as part,
            ]:
                return column.has_text("contains", part)
            # Polars matches with the same crate as we do.
            case {"StringExpr": {"Contains": _}}, [
                Column() as column,
                pa.LargeStringScalar() as it,
            ]:
                return column.has_pattern("matches", it.as_py()) if it.is_valid else None
            case {"StringExpr": "LenChars"}, [Column() as column]:
                return column.length("string")
            case {"BinaryExpr": "Size"}, [Column() as column]:
                return column.length("binary")
            case (
                ({"ListExpr": "Length"} | {"ArrayExpr": "Length"} | {"MapExpr": "Length"}),
                [Column() as column],
            ):
                return column.length("list")
            case (
                ({"ListExpr": {"Contains": _}} | {"ArrayExpr": {"Contains": _}}),
                [
                    Column() as column,
                    pa.Scalar() as item,
                ],
            ):
                return column.has_item(item)
            case {"MapExpr": "Get"}, [Column() as column, pa.Scalar() as key]:
                return column.get(key)
        return None


def _chain(node: Any, name: str) -> Iterator[Any]:
    """The terms of `a & b & c ...`, which can be too many for recursion."""
    pending = [node]
    while pending:
        match pending.pop():
            case {"BinaryExpr": {"left": left, "op": op, "right": right}} if op == name:
                pending += [right, left]
            case term:
                yield term


def _scalar(node: Any) -> pa.Scalar | None:
    try:
        match node["Literal"].get("Scalar"):
            case {"Float32": str(text)}:
                series = pl.Series([text]).cast(pl.Float32)
            case {"Float64": str(text)}:
                series = pl.Series([float(text)])
            case _:
                literal = pl.Expr.deserialize(io.StringIO(json.dumps(node)), format="json")
                series = pl.select(literal).to_series()
        return series.to_arrow()[0] if len(series) == 1 else None
    except (PolarsError, pa.ArrowException):  # NaN and the infinities have no form in JSON
        return None
