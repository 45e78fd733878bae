"""Batches for training."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby, islice
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias

import pyarrow as pa

from bifolio._layouts import plain_schema
from bifolio._native import Epoch, Readable, plain
from bifolio._workers import Worker, register_as_iterable_dataset, shared_integers, this_worker
from bifolio.errors import InvalidInputError, InvalidTypeError

Batch: TypeAlias = dict[str, Any]
Format: TypeAlias = Literal["numpy", "torch", "arrow"]

# Several batches are fetched at once, so that they share the cost of getting to a shard or a chunk.
_FETCH_BYTES = 8 << 20
_FETCH_ROWS = 1 << 15
_FETCHES_AHEAD = 2
# A block is worth one request to an object store, and the rows of this many are shuffled together.
_BLOCK_BYTES = 2 << 20
_BLOCKS_IN_WINDOW = 32
_SAMPLE_ROWS = 256


_ALONE = Worker(0, 1)


class _Start(NamedTuple):
    """Where the next pass starts."""

    # How many times it has been set, by which a persistent worker tells that there is a new one.
    version: int = 0
    epoch: int = 0
    batch: int = 0
    # The workers that the batches before it were divided among, or 0 if that isn't known.
    workers: int = 0


def _integer(name: str, value: Any, least: int, bits: int = 63) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise InvalidTypeError(f"{name} must be an integer, not {value!r}")
    if not least <= value < 1 << bits:
        raise InvalidInputError(f"{name} must be from {least} to 2**{bits} - 1, not {value}")
    return operator.index(value)


def _as_arrow(rows: pa.Table) -> Batch:
    return dict(zip(rows.column_names, rows.columns, strict=True))


def _converter(format: Format) -> Callable[[pa.Table], Batch]:
    if format == "arrow":
        return _as_arrow
    if format not in ("numpy", "torch"):
        raise InvalidInputError(f"no format {format!r}: use numpy, torch or arrow")
    from bifolio._arrays import as_numpy, as_torch

    if format == "numpy":
        return as_numpy
    import torch.utils.data  # noqa: F401

    return as_torch


class Loader:
    """Each row of `data` once an epoch, in dicts of arrays, which a thread fetches ahead.

    It is an iterable dataset for torch's `DataLoader(loader, batch_size=None, num_workers=...)`,
    whose workers divide its batches among them.

    Args:
        data: A `File`, a `Dataset` or a `Table`. Use its `select` to leave columns out.
        batch_size: The rows in each batch but the last.
        shuffle: Go through the rows in an order that follows from the seed and the epoch.
        seed: The same on every rank.
        rank: Which part of the rows this process gets, from 0.
        world_size: How many parts there are.
        drop_last: Leave out the last rows, so that every rank has the same number of full batches.
        format: "numpy", "torch" or "arrow".
        block_rows: Shuffle blocks of this many rows, and then the rows of 32 blocks at a time. 1 is
            an exact shuffle, which is the default but on object storage, where a block has 2 MiB.

    >>> bifolio.write(pyarrow.table({"label": [0, 1, 2, 3, 4]}), "labels.bfo")
    >>> loader = bifolio.open("labels.bfo").loader(2, shuffle=True)
    >>> sorted(label for batch in loader for label in batch["label"].tolist())
    [0, 1, 2, 3, 4]
    """

    def __init__(
        self,
        data: Readable,
        batch_size: int,
        *,
        shuffle: bool = False,
        seed: int = 0,
        rank: int = 0,
        world_size: int = 1,
        drop_last: bool = False,
        format: Format = "numpy",
        block_rows: int | None = None,
    ) -> None:
        self._data = data
        self._batch_size = _integer("batch_size", batch_size, 1)
        self._shuffle = bool(shuffle)
        self._seed = _integer("seed", seed, 0, bits=64)
        self._rank = _integer("rank", rank, 0)
        self._world_size = _integer("world_size", world_size, 1)
        if rank >= world_size:
            raise InvalidInputError(f"rank {rank} must be below world_size, which is {world_size}")
        if len(set(names := data.schema.names)) < len(names):
            raise InvalidInputError("a batch is a dict, so select columns whose names differ")
        self._drop_last = bool(drop_last)
        self._format = format
        _converter(format)
        self._rows = len(data)
        sample = data.head(min(self._batch_size, _SAMPLE_ROWS))
        row_bytes = max(1, sample.get_total_buffer_size() // max(1, len(sample)))
        if block_rows is None:
            block_rows = max(1, _BLOCK_BYTES // row_bytes) if data._is_remote() else 1
        self._block_rows = _integer("block_rows", block_rows, 1) if shuffle else 1
        fetch_rows = min(_FETCH_BYTES // row_bytes, _FETCH_ROWS)
        if self._block_rows > 1:
            fetch_rows = _BLOCKS_IN_WINDOW * self._block_rows
        self._batches_in_fetch = max(1, fetch_rows // self._batch_size)
        self._start = _Start()
        # Whether that is the start of one worker, and not of them all.
        self._is_own_start = False
        # The batch that the latest pass has got to.
        self._next = 0
        self._shared_start = shared_integers(len(_Start._fields))
        self._latest_workers = shared_integers(1)
        register_as_iterable_dataset(Loader)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        register_as_iterable_dataset(Loader)

    def __getitem__(self, _: object) -> NoReturn:
        raise InvalidTypeError("a loader has no items: for a DataLoader, import torch first")

    def __len__(self) -> int:
        """The batches that this rank gets in an epoch."""
        if self._drop_last:
            return self._rows // self._world_size // self._batch_size
        return -(-len(self._order()) // self._batch_size)

    def set_epoch(self, epoch: int) -> None:
        """Take the order of that epoch. A state that was loaded for the same one stays."""
        if _integer("epoch", epoch, 0) != self._start.epoch:
            self._move_to(operator.index(epoch), 0, 0)

    def _move_to(self, epoch: int, batch: int, workers: int) -> None:
        self._start = _Start(self._start.version + 1, epoch, batch, workers)
        self._is_own_start = False
        self._next = batch
        self._latest_workers[0] = workers
        if this_worker() is None:
            for at, number in enumerate(self._start):
                self._shared_start[at] = number

    def _settings(self) -> dict[str, int]:
        """What the order of the batches follows from."""
        return {
            "rows": self._rows,
            "batch_size": self._batch_size,
            "shuffle": self._shuffle,
            "seed": self._seed,
            "world_size": self._world_size,
            "drop_last": self._drop_last,
            "block_rows": self._block_rows,
        }

    def state_dict(self, batches_done: int | None = None) -> dict[str, int]:
        """How far the epoch has got. The state of one rank serves them all.

        Args:
            batches_done: How many of the epoch's batches have been used. Give it if a `DataLoader`
                has workers, since those go through copies of the loader.
        """
        is_own = batches_done is None and this_worker() is not None
        batch = self._next if batches_done is None else _integer("batches_done", batches_done, 0)
        workers = int(self._latest_workers[0])
        progress = {"epoch": self._start.epoch, "batch": batch, "workers": workers}
        return self._settings() | progress | {"of_one_worker": is_own}

    def load_state_dict(self, state: Mapping[str, int]) -> None:
        """Make the next pass go on from there."""
        settings = self._settings()
        if not isinstance(state, Mapping) or not set(self.state_dict()) <= set(state):
            raise InvalidInputError(f"{state!r} is not what state_dict() returns")
        for name, own in settings.items():
            if state[name] != own:
                raise InvalidInputError(f"the state has {name} {state[name]}, and the loader {own}")
        self._move_to(*(_integer(name, state[name], 0) for name in ("epoch", "batch", "workers")))
        self._is_own_start = bool(state["of_one_worker"])

    def _order(self) -> Epoch:
        shuffle = (self._seed, self._start.epoch) if self._shuffle else None
        window_rows = self._batches_in_fetch * self._batch_size
        blocks = (self._block_rows, window_rows) if self._block_rows > 1 else None
        return Epoch(self._rows, self._rank, self._world_size, shuffle, blocks)

    def __iter__(self) -> Iterator[Batch]:
        worker = this_worker() or _ALONE
        shared = _Start(*map(int, self._shared_start))
        start = shared if shared.version > self._start.version else self._start
        # A block shuffle gives each worker a stretch of the order, so others would repeat rows.
        depends_on_workers = self._is_own_start or (self._block_rows > 1 and start.batch > 0)
        if depends_on_workers and start.workers not in (0, worker.among):
            raise InvalidInputError(
                f"the state was saved with {start.workers} workers, and needs as many to resume"
            )
        # A DataLoader asks its workers in turn, from the first.
        self._next = start.batch + (0 if self._is_own_start else worker.number)
        self._start = start._replace(batch=0, workers=0)
        self._is_own_start = False
        self._latest_workers[0] = worker.among
        return self._batches(self._order(), range(self._next, len(self), worker.among))

    def _fetches(self, batches: range) -> Iterator[list[int]]:
        """The places of the batches in the epoch's order, in groups that are fetched together."""
        if self._block_rows == 1:
            size = self._batches_in_fetch
            return (list(batches[at : at + size]) for at in range(0, len(batches), size))
        # Each worker has a stretch of the order to itself, or all would fetch every block.
        shortest, longer = divmod(len(self), batches.step)
        lane = batches.start % batches.step
        stretch = lane * shortest + min(lane, longer)
        places = (stretch + batch // batches.step for batch in batches)
        windows = groupby(places, lambda place: place // self._batches_in_fetch)
        return (list(window) for _, window in windows)

    def _batches(self, order: Epoch, batches: range) -> Iterator[Batch]:
        process = os.getpid()
        fetches = self._fetches(batches)
        ahead: deque[Future[deque[Batch]]] = deque()
        thread = ThreadPoolExecutor(1, "bifolio-loader")
        try:
            while True:
                if os.getpid() != process:
                    raise InvalidInputError("this pass began before a fork: start another one")
                for places in islice(fetches, _FETCHES_AHEAD - len(ahead)):
                    ahead.append(thread.submit(self._fetch, order, places))
                if not ahead:
                    return
                fetched = ahead.popleft().result()
                while fetched:
                    self._next += batches.step
                    yield fetched.popleft()
        finally:
            thread.shutdown(wait=False, cancel_futures=True)

    def _fetch(self, order: Epoch, places: list[int]) -> deque[Batch]:
        size = self._batch_size
        numbers = order.rows([(place * size, (place + 1) * size) for place in places])
        rows = self._data.take(memoryview(numbers).cast("Q"))
        if self._format != "arrow" and plain_schema(rows.schema) != rows.schema:
            rows = plain(rows.to_reader())
        convert = _converter(self._format)
        return deque(convert(rows.slice(at, size)) for at in range(0, len(rows), size))

    def __repr__(self) -> str:
        return f"<bifolio.Loader of {self._data!r}: {len(self)} batches>"
