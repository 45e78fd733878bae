"""What Spark and Ray have in common."""

import os

import pyarrow as pa


def shared_path(path: str | os.PathLike[str]) -> str:
    """Workers have working folders of their own."""
    text = os.fspath(path)
    return text if "://" in text else os.path.abspath(os.path.expanduser(text))


def rounds_decimals(own: pa.DataType, united: pa.DataType) -> bool:
    """Arrow unites a decimal and a float as a float."""
    return _decimals_in(united) < _decimals_in(own)


def _decimals_in(kind: pa.DataType) -> int:
    inner = (kind.field(at).type for at in range(kind.num_fields))
    return int(pa.types.is_decimal(kind)) + sum(map(_decimals_in, inner))
