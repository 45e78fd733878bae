"""What Spark and Ray have in common."""

import os
from collections.abc import Callable

import pyarrow as pa


def shared_path(path: str | os.PathLike[str]) -> str:
    """Workers have working folders of their own."""
    text = os.fspath(path)
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


def loses(is_kind: Callable[[pa.DataType], bool], own: pa.DataType, united: pa.DataType) -> bool:
    """Whether values of that kind become another, as Arrow's union makes floats of decimals."""

    def count(kind: pa.DataType) -> int:
        inner = (kind.field(at).type for at in range(kind.num_fields))
        return int(is_kind(kind)) + sum(map(count, inner))

    return count(united) < count(own)
