"""Turns an engine's filter into one of ours that keeps at least the same rows.

The engine's own code then applies its filter to those. So a part that we don't know, or that might
mean something else to us, can stand for "any row", and results are exact.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from bifolio._filters import (
    Condition,
    Constant,
    Constants,
    Hint,
    Join,
    Pair,
    Test,
    constant,
    constants,
)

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


def _is_opaque(kind: pa.DataType) -> bool:
    """We can't ask whether a union is null, and an engine sees more in an extension than we do."""
    return pa.types.is_union(kind) or isinstance(kind, pa.BaseExtensionType)


def _is_list(kind: pa.DataType) -> bool:
    types = pa.types
    is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
    is_plain = types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    return bool(is_view or is_plain)


def _constant(scalar: pa.Scalar, kind: pa.DataType) -> Constant | None:
    """None unless the engine and we compare values of that type with it alike."""
    while scalar.is_valid and pa.types.is_dictionary(scalar.type):
        scalar = scalar.value
    families = {_family(kind), _family(scalar.type)}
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


def _member(scalar: pa.Scalar, kind: pa.DataType) -> Constant | None:
    """An item or a key to look for. Engines cast those, and differ on which floats are the same."""
    is_alike = _family(kind) == _family(scalar.type) != "float"
    return _constant(scalar, kind) if is_alike and _have_one_unit(kind, scalar.type) else None


def _have_one_unit(kind: pa.DataType, other: pa.DataType) -> bool:
    """Of two types of one family. An engine may round times or decimals to bring them together."""
    return kind == other or _family(kind) in ("integer", "float", "string", "binary")


def _hint(test: Test | Pair) -> Outcome:
    """For a test that we can't make of every layout, which some file of a dataset may have."""
    return Outcome(Hint(test), Hint(test._replace(is_negated=True)))


@dataclass(frozen=True)
class Column:
    """An operand: a column, a field of a struct, or the length or a map's value of one."""

    path: tuple[str, ...]
    kind: pa.DataType
    lenses: tuple[Constant | None, ...] = ()

    @staticmethod
    def find(schema: pa.Schema, path: Sequence[str]) -> "Column | None":
        kind = schema
        for name in path:
            if not isinstance(kind, pa.Schema | pa.StructType) or kind.get_field_index(name) < 0:
                return None
            kind = _values_of(kind.field(name).type)
        return None if _is_opaque(kind) else Column(tuple(path), kind)

    def length(self, of: str) -> "Column | None":
        """If it is of that kind: `string` for characters, `binary` for bytes, or `list`."""
        has_items = _is_list(self.kind) or pa.types.is_map(self.kind)
        is_known = has_items if of == "list" else _family(self.kind) == of
        return Column(self.path, pa.int64(), (*self.lenses, None)) if is_known else None

    def get(self, key: pa.Scalar) -> "Column | None":
        """A map's first value under that key."""
        if not pa.types.is_map(self.kind) or _family(self.kind.item_type) is None:
            return None
        lens = _member(key, self.kind.key_type)
        return lens and Column(self.path, self.kind.item_type, (*self.lenses, lens))

    def _test(self, operator: str, values: Constants = ()) -> Outcome:
        test = Test(self.path, operator, values, lenses=self.lenses)
        return _hint(test) if self.lenses else Outcome(test, test._replace(is_negated=True))

    def compare(self, operator: str, scalar: pa.Scalar, nan_is_greatest: bool) -> Outcome:
        if (value := _constant(scalar, self.kind)) is None:
            return UNKNOWN
        if operator in ("==", "!="):
            is_equal = self._test("in", (value,))
            return is_equal if operator == "==" else ~is_equal
        if nan_is_greatest and operator in (">", ">=") and pa.types.is_floating(self.kind):
            return ~self._test("<=" if operator == ">" else "<", (value,))
        return self._test(operator, (value,))

    def compare_column(self, operator: str, other: "Column", nan_is_greatest: bool) -> Outcome:
        family = _family(self.kind)
        is_alike = family is not None and family == _family(other.kind)
        if not is_alike or not _have_one_unit(self.kind, other.kind):
            return UNKNOWN
        if self.lenses or other.lenses or (nan_is_greatest and family == "float"):
            return UNKNOWN
        return _hint(Pair(self.path, operator, other.path))

    def is_in(self, array: pa.Array) -> Outcome:
        """Engines differ on nulls here, so a null row may come out either way."""
        try:
            array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
            values = self._listed(array.drop_null() if array.null_count else array)
        # pyarrow lacks kernels for views, and Python has no date past the year 9999.
        except (pa.ArrowNotImplementedError, OverflowError, ValueError):
            return UNKNOWN
        if values is None:
            return UNKNOWN
        listed, null = self._test("in", values), self.is_null().true
        true = join(False, listed.true, null) if array.null_count else listed.true
        return Outcome(true, join(False, listed.false, null))

    def _listed(self, array: pa.Array) -> Constants | None:
        """None unless the engine and we find the same rows by these values."""
        if len(array) == 0 and _family(self.kind):
            return ()
        families = {_family(self.kind), _family(array.type)}
        if None in families or (len(families) > 1 and families != {"integer", "decimal"}):
            return None
        # A set may cast its values to the column's type, and tell -0.0 from 0.0.
        if "float" in families:
            has_odd_value = any(value == 0 or math.isnan(value) for value in array.to_pylist())
            if has_odd_value or array.type != self.kind:
                return None
        return constants(array)

    def is_null(self) -> Outcome:
        return self._test("is null")

    def has_text(self, operator: str, part: pa.Scalar) -> Outcome:
        """The operator is `starts with`, `ends with` or `contains`."""
        value = _constant(part, self.kind)
        return UNKNOWN if value is None else self._test(operator, (value,))

    def has_pattern(self, operator: str, pattern: str) -> Outcome:
        """The operator is `like`, `ilike` or `matches`."""
        if _family(self.kind) != "string":
            return UNKNOWN
        return _hint(Test(self.path, operator, (pattern,), lenses=self.lenses))

    def has_item(self, item: pa.Scalar) -> Outcome:
        value = _member(item, _values_of(self.kind.value_type)) if _is_list(self.kind) else None
        return UNKNOWN if value is None else _hint(Test(self.path, "has item", (value,)))


def compare(operator: str, left: Any, right: Any, *, nan_is_greatest: bool) -> Outcome:
    """The comparison of two operands, which is known if they are columns or one is a scalar."""
    if isinstance(left, pa.Scalar):
        operator, left, right = _MIRRORED[operator], right, left
    if isinstance(left, Column) and isinstance(right, pa.Scalar):
        return left.compare(operator, right, nan_is_greatest)
    if isinstance(left, Column) and isinstance(right, Column):
        return left.compare_column(operator, right, nan_is_greatest)
    return UNKNOWN


def outcome(operand: Any) -> Outcome:
    """An operand where a truth value is wanted."""
    if isinstance(operand, Column) and pa.types.is_boolean(operand.kind):
        return operand.compare("==", pa.scalar(True), False)
    if isinstance(operand, pa.BooleanScalar):
        always = Outcome(EVERY_ROW, NO_ROW)
        return {True: always, False: ~always, None: NULL}[operand.as_py()]
    return operand if isinstance(operand, Outcome) else UNKNOWN
