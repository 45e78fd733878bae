"""Our data as a pyarrow dataset, which is the one thing that DuckDB pushes filters into."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
from pyarrow import acero
from pyarrow.fs import LocalFileSystem

from bifolio._expressions import analyze
from bifolio._layouts import plain_schema, plain_tables
from bifolio._native import Readable
from bifolio._partitions import Chosen, Partitions, as_keywords, normalize
from bifolio._sources import converting
from bifolio.errors import InvalidInputError, InvalidTypeError

_Columns = Sequence[str] | Mapping[str, pc.Expression] | None
_REFUSAL = "this needs one of pyarrow's own datasets: call to_table() first"


def _checked(expression: object) -> pc.Expression:
    if not isinstance(expression, pc.Expression):
        raise InvalidTypeError(f"a dataset takes pyarrow's expressions, not {expression!r}")
    return expression


def _outputs(columns: Sequence[str] | Mapping[str, pc.Expression]) -> tuple[list[str], list[Any]]:
    if isinstance(columns, Mapping):
        return list(columns), list(map(_checked, columns.values()))
    if isinstance(columns, str):
        raise InvalidTypeError(f"columns must be a list, such as [{columns!r}]")
    with converting("columns"):
        return list(columns), list(map(pc.field, columns))


class _InTurns(Iterator[pa.RecordBatch]):
    """Lets threads share a generator, which would refuse a second one."""

    def __init__(self, batches: Iterator[pa.RecordBatch]) -> None:
        self._batches = batches
        self._lock = threading.RLock()
        self._process = os.getpid()

    def __next__(self) -> pa.RecordBatch:
        if self._process != os.getpid():
            raise InvalidInputError("a scan can't be used in the child of a fork")
        with self._lock:
            return next(self._batches)


class Scanner:
    """A query on a dataset, like pyarrow's `Scanner`. That one would read ahead without bound."""

    def __init__(
        self,
        source: Readable,
        partitions: Chosen | None,
        columns: _Columns,
        filter: pc.Expression | None,
        batch_size: int | None,
    ) -> None:
        schema, self._steps = source.schema, []
        # Each needs its columns read. None stands for all of them.
        used: list[list[str] | None] = [None] if columns is None else []
        pushed = None
        if filter is not None:
            analysis = analyze(_checked(filter), schema)
            used.append(analysis.columns)
            pushed = analysis.outcome.filter()
            self._steps.append(("filter", acero.FilterNodeOptions(filter)))
        self._names = None
        if columns is not None:
            names, expressions = _outputs(columns)
            if isinstance(columns, Mapping) or not all(isinstance(name, str) for name in names):
                used += [analyze(expression, schema).columns for expression in expressions]
            else:
                used.append(names)
            if isinstance(columns, Mapping):
                self._steps.append(("project", acero.ProjectNodeOptions(expressions, names)))
            else:
                # Acero's projection would drop the metadata of the schema and of its fields.
                self._names = names
        paths = None if None in used else [(name,) for names in used for name in names or ()]
        self._take = partial(source.take, columns=paths)
        self._has_all_rows = filter is None and partitions is None
        self._matches = partial(_matching_rows, source, partitions, filter)
        self._scan = partial(
            source.scan, paths, pushed, batch_size=batch_size, **as_keywords(partitions)
        )
        with converting("the query doesn't fit the dataset"):
            empty = pa.Table.from_batches([], plain_schema(self._scan(limit=0).schema))
            self.projected_schema: pa.Schema = self._finish(empty).schema

    def _finish(self, table: pa.Table) -> pa.Table:
        """Apply the exact filter and make the columns."""
        if self._steps:
            steps = [("table_source", acero.TableSourceNodeOptions(table)), *self._steps]
            plan = acero.Declaration.from_sequence([acero.Declaration(*step) for step in steps])
            table = plan.to_table(use_threads=False)
        return table if self._names is None else table.select(self._names)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        for table in plain_tables(self._scan()):
            yield from self._finish(table).to_batches()

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_batches(self.projected_schema, _InTurns(self.to_batches()))

    def to_table(self) -> pa.Table:
        return pa.Table.from_batches(self.to_batches(), self.projected_schema)

    def count_rows(self) -> int:
        return sum(map(len, self.to_batches()))

    def head(self, num_rows: int) -> pa.Table:
        batches, head = self.to_batches(), []
        while num_rows > 0 and (batch := next(batches, None)) is not None:
            head.append(batch.slice(0, num_rows))
            num_rows -= len(batch)
        return pa.Table.from_batches(head, self.projected_schema)

    def take(self, indices: Any) -> pa.Table:
        """Fetch only these rows. With a filter, its columns are read to find which they are."""
        if not self._has_all_rows:
            with converting("indices"):
                indices = self._matches().take(indices)
        rows = self._take(indices)
        tables = map(self._finish, plain_tables(rows.to_reader()))
        batches = [batch for table in tables for batch in table.to_batches()]
        return pa.Table.from_batches(batches, self.projected_schema)


def _matching_rows(
    source: Readable, partitions: Chosen | None, filter: pc.Expression | None
) -> pa.ChunkedArray:
    exact = pc.scalar(True) if filter is None else filter
    analysis = analyze(exact, source.schema)
    paths = None if analysis.columns is None else [(name,) for name in analysis.columns]
    pushed = analysis.outcome.filter()
    reader = source.scan(paths, pushed, row_numbers=True, **as_keywords(partitions))
    numbers = [table.filter(exact).column("_row") for table in plain_tables(reader)]
    return pa.chunked_array([chunk for own in numbers for chunk in own.chunks], pa.int64())


class Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    """pyarrow's `to_table`, `to_batches`, `head` and `take` all come to `scanner`."""

    def __init__(
        self,
        source: Readable,
        partitions: Partitions | Chosen | None = None,
        filter: pc.Expression | None = None,
    ) -> None:
        self._source, self._filter = source, filter
        self._partitions = None if partitions is None else normalize(partitions)
        # Some of pyarrow goes past these methods to a dataset of its C++ library. Without one it
        # would crash, and in an empty one find no rows. This one's only file can't be opened.
        ipc, local = ds.IpcFileFormat(), LocalFileSystem()
        unreadable = ipc.make_fragment(f"{os.devnull}/{_REFUSAL}", local)
        super().__init__([unreadable], plain_schema(source.schema), ipc, local)

    def _and(self, filter: pc.Expression | None) -> pc.Expression | None:
        if filter is None:
            return self._filter
        return _checked(filter) if self._filter is None else self._filter & _checked(filter)

    def filter(self, expression: pc.Expression) -> "Dataset":
        return Dataset(self._source, self._partitions, self._and(expression))

    def scanner(
        self,
        columns: _Columns = None,
        filter: pc.Expression | None = None,
        batch_size: int | None = None,
        **_tuning: object,
    ) -> Scanner:
        return Scanner(self._source, self._partitions, columns, self._and(filter), batch_size)

    def count_rows(self, filter: pc.Expression | None = None, **_tuning: object) -> int:
        if self._and(filter) is None:
            return len(self._source.read([], **as_keywords(self._partitions)))
        return self.scanner({"row": pc.scalar(True)}, filter).count_rows()

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise InvalidTypeError(_REFUSAL)

    get_fragments = replace_schema = sort_by = join = join_asof = _scanner_options = _refuse

    def __reduce__(self) -> tuple[object, ...]:
        return Dataset, (self._source, self._partitions, self._filter)

    def __repr__(self) -> str:
        return f"<dataset of {self._source!r}>"
