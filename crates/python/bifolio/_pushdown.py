"""Turns an engine's filter into one of ours that keeps at least the same rows.

The engine's own code then applies its filter to those. So a part that we don't know, or that might
mean something else to us, can stand for "any row", and results are exact.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bifolio._filters import Condition, Constant, Join, Test, constant

EVERY_ROW = Join(True, ())
NO_ROW = Join(False, ())

# Well within what the native module takes.
_MAX_DEPTH = 100
# Integers and floats of any width agree on the numbers below this.
_EXACT_IN_FLOATS = 2**24
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}


def _depth(condition: Condition) -> int:
    return 1 + max(map(_depth, condition.terms), default=0) if isinstance(condition, Join) else 0


def join(needs_all: bool, *conditions: Condition) -> Condition:
    """Their AND or their OR, as flat and as short as it can be."""
    terms: list[Condition] = []
    for condition in conditions:
        if isinstance(condition, Join) and condition.needs_all == needs_all:
            terms += condition.terms
        elif condition == Join(not needs_all, ()):
            return condition
        else:
            terms.append(condition)
    return terms[0] if len(terms) == 1 else Join(needs_all, tuple(terms))


@dataclass(frozen=True)
class Outcome:
    """The rows for which an expression may be true, and those for which it may be false."""

    true: Condition = EVERY_ROW
    false: Condition = EVERY_ROW

    def __and__(self, other: "Outcome") -> "Outcome":
        return Outcome(join(True, self.true, other.true), join(False, self.false, other.false))

    def __or__(self, other: "Outcome") -> "Outcome":
        return ~(~self & ~other)

    def __invert__(self) -> "Outcome":
        return Outcome(self.false, self.true)

    def choose(self, then: "Outcome", otherwise: "Outcome") -> "Outcome":
        either = (self & then) | (~self & otherwise)
        return Outcome(either.true, ((self & ~then) | (~self & ~otherwise)).true)

    def filter(self) -> Condition | None:
        """What to scan with."""
        try:
            is_of_use = self.true != EVERY_ROW and _depth(self.true) <= _MAX_DEPTH
        except RecursionError:
            return None
        return self.true if is_of_use else None


UNKNOWN = Outcome()
NULL = Outcome(NO_ROW, NO_ROW)


def _values_of(kind: pa.DataType) -> pa.DataType:
    while pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        kind = kind.value_type
    return kind


def _family(kind: pa.DataType) -> str | None:
    """Within a family, every engine compares by value, as we do."""
    types = pa.types
    if types.is_timestamp(kind):
        return "instant" if kind.tz else "datetime"
    families = {
        "integer": [types.is_integer],
        "decimal": [types.is_decimal],
        "float": [types.is_float32, types.is_float64],
        "boolean": [types.is_boolean],
        "date": [types.is_date],
        "time": [types.is_time],
        "duration": [types.is_duration],
        "string": [types.is_string, types.is_large_string, types.is_string_view],
        "binary": [types.is_binary, types.is_large_binary, types.is_binary_view],
    }
    return next((name for name, tests in families.items() if any(is_(kind) for is_ in tests)), None)


@dataclass(frozen=True)
class Column:
    """A column or a field of a struct, as an operand."""

    path: tuple[str, ...]
    kind: pa.DataType

    @staticmethod
    def find(schema: pa.Schema, path: Sequence[str]) -> "Column | None":
        kind = schema
        for name in path:
            if not isinstance(kind, pa.Schema | pa.StructType) or kind.get_field_index(name) < 0:
                return None
            kind = _values_of(kind.field(name).type)
        # We can't ask whether a union is null, and the engine sees more in an extension than we do.
        is_opaque = pa.types.is_union(kind) or isinstance(kind, pa.BaseExtensionType)
        return None if is_opaque else Column(tuple(path), kind)

    def _test(self, operator: str, *values: Constant) -> Outcome:
        test = Test(self.path, operator, values)
        return Outcome(test, test._replace(is_negated=True))

    def _constant(self, scalar: pa.Scalar) -> Constant | None:
        """None unless the engine and we compare the column with it alike."""
        while scalar.is_valid and pa.types.is_dictionary(scalar.type):
            scalar = scalar.value
        families = {_family(self.kind), _family(scalar.type)}
        if None in families or not scalar.is_valid:
            return None
        try:
            if "float" in families and len(families) == 1:
                is_alike = not math.isnan(scalar.as_py())
            elif families == {"integer", "float"}:
                is_alike = abs(scalar.as_py()) < _EXACT_IN_FLOATS
            else:
                is_alike = len(families) == 1 or families == {"integer", "decimal"}
            return constant(scalar) if is_alike else None
        except (OverflowError, ValueError):  # a date past the year 9999
            return None

    def compare(self, operator: str, scalar: pa.Scalar, nan_is_greatest: bool) -> Outcome:
        if (value := self._constant(scalar)) is None:
            return UNKNOWN
        if operator in ("==", "!="):
            return self._test("in", value) if operator == "==" else ~self._test("in", value)
        if nan_is_greatest and operator in (">", ">=") and pa.types.is_floating(self.kind):
            return ~self._test("<=" if operator == ">" else "<", value)
        return self._test(operator, value)

    def is_in(self, scalars: Sequence[pa.Scalar]) -> Outcome:
        """Engines differ on nulls here, so a null row may come out either way."""
        given = [scalar for scalar in scalars if scalar.is_valid]
        values = [value for value in map(self._constant, given) if value is not None]
        # A set may cast its values to the column's type, and tell -0.0 from 0.0.
        is_cast = any(not self._holds(scalar.type) for scalar in given[:1])
        if (
            len(values) < len(given)
            or is_cast
            or ("float", 0.0) in values
            or not _family(self.kind)
        ):
            return UNKNOWN
        listed, null = self._test("in", *values), self.is_null().true
        true = join(False, listed.true, null) if len(given) < len(scalars) else listed.true
        return Outcome(true, join(False, listed.false, null))

    def _holds(self, kind: pa.DataType) -> bool:
        return kind == self.kind or not any(map(pa.types.is_floating, (kind, self.kind)))

    def is_null(self) -> Outcome:
        return self._test("is null")

    def has_text(self, operator: str, part: pa.Scalar) -> Outcome:
        """The operator is `starts with`, `ends with` or `contains`."""
        value = self._constant(part)
        return UNKNOWN if value is None else self._test(operator, value)


def compare(operator: str, left: Any, right: Any, *, nan_is_greatest: bool) -> Outcome:
    """The comparison of two operands, which is known if they are a column and a scalar."""
    if isinstance(left, pa.Scalar):
        operator, left, right = _MIRRORED[operator], right, left
    if isinstance(left, Column) and isinstance(right, pa.Scalar):
        return left.compare(operator, right, nan_is_greatest)
    return UNKNOWN


def outcome(operand: Any) -> Outcome:
    """An operand where a truth value is wanted."""
    if isinstance(operand, Column) and pa.types.is_boolean(operand.kind):
        return operand.compare("==", pa.scalar(True), False)
    if isinstance(operand, pa.BooleanScalar):
        always = Outcome(EVERY_ROW, NO_ROW)
        return {True: always, False: ~always, None: NULL}[operand.as_py()]
    return operand if isinstance(operand, Outcome) else UNKNOWN
