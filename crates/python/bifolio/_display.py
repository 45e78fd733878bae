"""The first rows as HTML, for notebooks."""

import html
import reprlib
from collections.abc import Iterable

import pyarrow as pa

from bifolio._native import Readable

_ROWS = 5
_COLUMNS = 30
_CHARACTERS = 80
# These keep a notebook from typesetting what lies between two dollar signs.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def _cell(value: pa.Scalar) -> str:
    try:
        plain = value.as_py()
    except (ValueError, OverflowError):  # such as a date past the year 9999
        plain = getattr(value, "value", "?")
    if plain is None:
        return "null"
    return reprlib.repr(plain) if isinstance(plain, bytes | list | dict) else str(plain)


def _row(tag: str, texts: Iterable[str]) -> str:
    cut = (text if len(text) <= _CHARACTERS else text[: _CHARACTERS - 1] + "…" for text in texts)
    return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in cut) + "</tr>"


def as_html(data: Readable) -> str:
    all_columns = len(data.schema)
    rows = range(min(len(data), _ROWS))
    head = data.read(range(min(all_columns, _COLUMNS)), rows=rows)
    headings = _row("th", head.column_names) + _row("td", map(str, head.schema.types))
    body = "".join(_row("td", (_cell(column[row]) for column in head.columns)) for row in rows)
    summary = html.escape(f"{data!r}: {len(data):,} rows, {all_columns:,} columns")
    table = f"<table><thead>{headings}</thead><tbody>{body}</tbody></table>"
    return f'<div class="{_NO_MATH}"><p>{summary}</p>{table}</div>'
