"""The workers of torch's `DataLoader`. Nothing here imports torch."""

import sys
from typing import Any, NamedTuple


class Worker(NamedTuple):
    number: int
    among: int


def this_worker() -> Worker | None:
    data = sys.modules.get("torch.utils.data")
    info = data and data.get_worker_info()
    return Worker(info.id, info.num_workers) if info else None


def register_as_iterable_dataset(kind: type) -> None:
    if data := sys.modules.get("torch.utils.data"):
        data.IterableDataset.register(kind)


def shared_integers(count: int) -> Any:
    """Zeros, which the copy in a worker shares with the original."""
    if torch := sys.modules.get("torch"):
        return torch.zeros(count, dtype=torch.int64).share_memory_()
    return [0] * count
