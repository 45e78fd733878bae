"""Looks inside a `pyarrow.compute.Expression`.

It has no accessors, and its export to Substrait refuses common types. But it pickles as an Arrow
IPC file, whose metadata lists its nodes in prefix order and whose columns hold its constants.
"""

from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from bifolio._native import ipc_metadata
from bifolio._patterns import as_like, is_shared_regex
from bifolio._pushdown import UNKNOWN, Column, Outcome, compare, outcome

_COMPARISONS = {
    "equal": "==",
    "not_equal": "!=",
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
}
# Each with its LIKE pattern.
_TEXT_TESTS = {
    "starts_with": ("starts with", "{}%"),
    "ends_with": ("ends with", "%{}"),
    "match_substring": ("contains", "%{}%"),
}
_PATTERN_TESTS = {"match_like", "match_substring_regex", *_TEXT_TESTS}
_LENGTHS = {"utf8_length": "string", "binary_length": "binary", "list_value_length": "list"}
_FIRST_OCCURRENCE = 0


class Analysis(NamedTuple):
    """The columns that an expression uses, unless it may be any, and what it says of rows."""

    columns: list[str] | None
    outcome: Outcome


class _Options(NamedTuple):
    fields: pa.StructScalar


def analyze(expression: pc.Expression, schema: pa.Schema) -> Analysis:
    try:
        return _parse(expression.__reduce__()[1][0], schema)
    except (pa.ArrowException, LookupError, ValueError):  # such as a column given by its position
        return Analysis(None, UNKNOWN)


def _parse(pickled: pa.Buffer, schema: pa.Schema) -> Analysis:
    constants = pa.ipc.open_file(pickled).get_batch(0)
    nodes = iter(ipc_metadata(pickled.to_pybytes()) or ())
    columns: list[str] = []
    # The operands so far of each call that is open.
    calls: list[list[Any]] = [[]]
    for kind, text in nodes:
        match kind:
            case "call":
                calls.append([])
            case "end":
                operands = calls.pop()
                calls[-1].append(_call(text, operands))
            case "literal":
                calls[-1].append(constants.column(int(text))[0])
            case "options":
                calls[-1].append(_Options(constants.column(int(text))[0]))
            case "field_ref" | "nested_field_ref":
                path = [text] if kind == "field_ref" else [next(nodes)[1] for _ in range(int(text))]
                columns.append(path[0])
                calls[-1].append(Column.find(schema, path))
            case _:
                raise ValueError(f"unknown node {kind!r}")
    [[root]] = calls
    return Analysis(columns, outcome(root))


def _call(function: str, operands: list[Any]) -> Column | Outcome | None:
    match function, operands:
        case _, [left, right] if function in _COMPARISONS:
            return compare(_COMPARISONS[function], left, right, nan_is_greatest=False)
        case "and" | "and_kleene", [left, right]:
            return outcome(left) & outcome(right)
        case "or" | "or_kleene", [left, right]:
            return outcome(left) | outcome(right)
        case "invert", [operand]:
            return ~outcome(operand)
        case "if_else", [condition, then, otherwise]:
            return outcome(condition).choose(outcome(then), outcome(otherwise))
        case "is_valid", [Column() as column]:
            return ~column.is_null()
        case "is_null", [Column() as column, _Options(options)]:
            return UNKNOWN if options["nan_is_null"].as_py() else column.is_null()
        case "is_in", [Column() as column, _Options(options)]:
            return column.is_in(options["value_set"].values)
        case _, [Column() as column, _Options(options)] if function in _PATTERN_TESTS:
            pattern = options["pattern"].cast(pa.string()).as_py()
            return _match(function, column, pattern, options["ignore_case"].as_py())
        case _, [Column() as column] if function in _LENGTHS:
            return column.length(_LENGTHS[function])
        case "map_lookup", [Column() as column, _Options(options)]:
            if options["occurrence"].as_py() == _FIRST_OCCURRENCE:
                return column.get(options["query_key"])
    return UNKNOWN


def _match(function: str, column: Column, pattern: str, ignores_case: bool) -> Outcome:
    # The other letters' cases depend on the version of Unicode that pyarrow was built with.
    if ignores_case and not pattern.isascii():
        return UNKNOWN
    if function in _TEXT_TESTS:
        operator, like = _TEXT_TESTS[function]
        if ignores_case:
            return column.has_pattern("ilike", like.format(as_like(pattern)))
        return column.has_text(operator, pa.scalar(pattern))
    # pyarrow has rules of its own for a backslash.
    if function == "match_like" and "\\" not in pattern:
        return column.has_pattern("ilike" if ignores_case else "like", pattern)
    if function == "match_substring_regex" and is_shared_regex(pattern):
        return column.has_pattern("matches", f"(?i){pattern}" if ignores_case else pattern)
    return UNKNOWN
