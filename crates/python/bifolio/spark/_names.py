"""Matches names as Spark does: in any letter case, unless `spark.sql.caseSensitive` is set."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import pyarrow as pa
from pyspark import TaskContext

from bifolio._partitions import Partitions
from bifolio.errors import InvalidInputError

CASE_SENSITIVE = "spark.sql.caseSensitive"
_LISTS = (
    pa.ListType,
    pa.LargeListType,
    pa.FixedSizeListType,
    pa.ListViewType,
    pa.LargeListViewType,
)


class Matching(Enum):
    """How the names that Spark has are found among those that are stored."""

    EXACT = auto()
    # A name that matches two is an error.
    ANY_CASE = auto()
    # For the driver, which isn't told the setting, and so leaves that error to the tasks.
    EXACT_FIRST = auto()

    def in_task(self) -> "Matching":
        """What takes the place of the driver's in a task, which is told the session's settings."""
        task = TaskContext.get()
        setting = task.getLocalProperty(CASE_SENSITIVE) if task else None
        is_exact = self is Matching.EXACT if setting is None else is_true(setting)
        return Matching.EXACT if is_exact else Matching.ANY_CASE

    def spellings(self, names: Sequence[str], stored: Iterable[str]) -> list[str]:
        """Each of the names as it is stored, or as it is if it isn't."""
        if self is Matching.EXACT:
            return list(names)
        given, found = _by_lower_case(names), _by_lower_case(stored)
        return [self._spelling(name, given[name.lower()], found[name.lower()]) for name in names]

    def _spelling(self, name: str, given: set[str], found: set[str]) -> str:
        if self is Matching.EXACT_FIRST and (name in found or len(given) > 1):
            return name
        for twins in (found, given):
            if len(twins) > 1:
                raise InvalidInputError(
                    f"the name {name!r} is ambiguous among {sorted(twins)}: "
                    f"set {CASE_SENSITIVE} to tell them apart"
                )
        return min(found, default=name)

    def path(self, path: Sequence[str], stored: pa.Schema) -> tuple[str, ...]:
        """The path of a column or a nested field as it is stored."""
        fields, spelled = list(stored), []
        for name in path:
            spelled += self.spellings([name], (field.name for field in fields))
            fields = _fields_of(_type_named(fields, spelled[-1]))
        return tuple(spelled)

    def partitions(self, chosen: Partitions | None, columns: Iterable[str]) -> Partitions | None:
        """A choice of partitions, with the names of the table's partition columns."""
        if chosen is None:
            return None
        return dict(zip(self.spellings(list(chosen), columns), chosen.values(), strict=True))

    def fields(self, fields: Sequence[pa.Field], stored: Sequence[pa.Field]) -> list[pa.Field]:
        """Fields of Spark's types, with the stored names at every depth."""
        names = self.spellings([field.name for field in fields], (field.name for field in stored))
        types = {field.name: field.type for field in stored}
        return [
            self._within(field.with_name(name), types.get(name, pa.null()))
            for field, name in zip(fields, names, strict=True)
        ]

    def _within(self, field: pa.Field, stored: pa.DataType) -> pa.Field:
        kind, stored = field.type, _unwrapped(stored)
        if pa.types.is_struct(kind):
            kind = pa.struct(self.fields(list(kind), _fields_of(stored)))
        elif pa.types.is_map(kind) and pa.types.is_map(stored):
            key = self._within(kind.key_field, stored.key_type)
            kind = pa.map_(key, self._within(kind.item_field, stored.item_type))
        elif pa.types.is_list(kind):
            items = stored.value_type if isinstance(stored, _LISTS) else pa.null()
            kind = pa.list_(self._within(kind.value_field, items))
        return field.with_type(kind)


def is_true(setting: str) -> bool:
    return setting.strip().lower() == "true"


@dataclass
class _Relabelled:
    batch: pa.RecordBatch
    schema: pa.Schema

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        return self.schema.__arrow_c_schema__(), self.batch.__arrow_c_array__()[1]


def relabelled(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """The same buffers under a schema that differs only in its names and time zones.

    `cast` and `view` refuse the nulls that Spark puts in a required field of a null struct.
    """
    return batch if batch.schema == schema else pa.record_batch(_Relabelled(batch, schema))


def _by_lower_case(names: Iterable[str]) -> defaultdict[str, set[str]]:
    groups = defaultdict(set)
    for name in names:
        groups[name.lower()].add(name)
    return groups


def _unwrapped(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):
        return _unwrapped(kind.storage_type)
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return _unwrapped(kind.value_type)
    return kind


def _type_named(fields: Iterable[pa.Field], name: str) -> pa.DataType:
    return next((_unwrapped(field.type) for field in fields if field.name == name), pa.null())


def _fields_of(kind: pa.DataType) -> list[pa.Field]:
    return list(kind) if pa.types.is_struct(kind) else []
