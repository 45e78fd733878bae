"""The options of a read or a write, which Spark passes as text."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bifolio._clusters import shared_path
from bifolio._partitions import Between, Partitions, normalize
from bifolio._store import Store
from bifolio.errors import InvalidInputError

_STORAGE = "storage."


def _path(text: str) -> str:
    """As in Hadoop, nothing after `file:` is escaped."""
    return shared_path(re.sub("^file:(//)?(?=/)", "", text))


def _names(text: str) -> list[str]:
    names = json.loads(text) if text.startswith("[") else list(map(str.strip, text.split(",")))
    if not all(isinstance(name, str) for name in names):
        raise ValueError("a list of strings is needed")
    return names


def _columns(text: str) -> list[str]:
    names = _names(text)
    if len(set(names)) < len(names):
        raise ValueError("it names a column twice")
    return names


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError("it must be true or false")
    return text.lower() == "true"


def _positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError("it must be at least 1")
    return int(text)


def _partitions(text: str) -> Partitions:
    """As in Python, but for a range, which is `{"first": 1, "last": 9}`."""

    def choice(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(choice, value))
        return Between(**value) if isinstance(value, dict) else value

    columns = json.loads(text)
    if not isinstance(columns, dict):
        raise ValueError('a JSON object is needed, such as {"day": [1, 2]}')
    chosen = {column: choice(value) for column, value in columns.items()}
    normalize(chosen)  # So that a refusal names the option.
    return chosen


_PARSERS: dict[str, Callable[[str], Any]] = {
    "paths": lambda text: list(map(_path, _names(text))),
    "table": str,
    "version": str,
    "partitions": _partitions,
    "columns": _columns,
    "filter": str,
    "pushdown": _flag,
    "split_bytes": _positive,
    "token": str,
    "profile": str,
}
# Were it ignored, a filter that is meant to narrow an overwrite would lose the other rows.
_ONLY_FOR = {
    "read": {"version", "columns", "filter", "pushdown", "split_bytes"},
    "write": {"token", "profile"},
}


@dataclass(frozen=True)
class Options:
    paths: list[str]
    table: str | None = None
    version: str | None = None
    partitions: Partitions | None = None
    columns: list[str] | None = None
    filter: str | None = None
    pushdown: bool = False
    split_bytes: int = 128 << 20
    token: str | None = None
    profile: str = "balanced"
    storage: dict[str, str] = field(default_factory=dict, repr=False)

    @staticmethod
    def parse(given: Mapping[str, str], use: Literal["read", "write"]) -> "Options":
        values: dict[str, Any] = {"paths": [], "storage": {}}
        for key, text in given.items():
            if key.startswith(_STORAGE):
                values["storage"][key.removeprefix(_STORAGE)] = text
            elif key in _PARSERS:
                try:
                    values[key] = _PARSERS[key](text)
                except (TypeError, ValueError) as error:
                    raise InvalidInputError(f"option {key} can't be {text!r}: {error}") from None
            elif key != "path":
                known = ", ".join([*_PARSERS, f"{_STORAGE}*"])
                raise InvalidInputError(f"there is no option {key!r}: there are {known}")
        values["paths"] += [_path(given["path"])] if "path" in given else []
        for other, own in _ONLY_FOR.items():
            if other != use and (misplaced := own & set(values)):
                raise InvalidInputError(f"option {min(misplaced)} is for a {other}, not a {use}")
        options = Options(**values)
        if not options.paths:
            raise InvalidInputError("give load() or save() a path")
        if options.table is not None and len(options.paths) > 1:
            raise InvalidInputError("a table is in one store: give load() one path")
        if options.table is None and (misplaced := {"version", "partitions"} & set(values)):
            raise InvalidInputError(
                f"option {min(misplaced)} is for a store: give option table too"
            )
        return options

    def open_store(self, *, read_only: bool) -> Store:
        return Store(self.paths[0], read_only, profile=self.profile, storage_options=self.storage)
