"""Arrow columns as NumPy arrays and torch tensors."""

from typing import Any

import numpy as np
import pyarrow as pa

from bifolio.errors import InvalidInputError


def as_numpy(rows: pa.Table) -> dict[str, Any]:
    """The rows have no views and no runs."""
    columns = zip(rows.column_names, rows.columns, strict=True)
    return {name: _chunked(column) for name, column in columns}


def _chunked(column: pa.ChunkedArray) -> Any:
    # Each string is copied to an object, so joining the chunks would copy it twice.
    return column.to_numpy() if column.type in _STRINGS else _column(_joined(column))


def _joined(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        chunks = [chunk.dictionary_decode() for chunk in column.chunks]
        column = pa.chunked_array(chunks, column.type.value_type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_integer(kind) or types.is_floating(kind) or types.is_boolean(kind))


def _is_list(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind))


def _holds_numbers(kind: pa.DataType) -> bool:
    return _holds_numbers(kind.value_type) if _is_list(kind) else _is_number(kind)


def _column(array: pa.Array) -> Any:
    """An array that owns its memory, so that it can be changed and keeps no other rows alive."""
    kind = array.type
    if isinstance(kind, pa.FixedShapeTensorType):
        return _tensors(array)
    if isinstance(kind, pa.BaseExtensionType) and _holds_numbers(kind.storage_type):
        return _column(array.storage)
    if pa.types.is_dictionary(kind):
        return _column(array.dictionary_decode())
    if pa.types.is_struct(kind) and array.null_count == 0:
        names = [field.name for field in kind]
        if len(set(names)) < len(names):
            raise InvalidInputError(f"a dict can't hold {kind}, whose fields repeat a name")
        return dict(zip(names, map(_column, array.flatten()), strict=True))
    if _is_list(kind) and _holds_numbers(kind):
        return _lists(array)
    if _is_number(kind) and array.null_count > 0 and not pa.types.is_floating(kind):
        # A NaN would make them floats, which can't hold every integer.
        filled = array.fill_null(pa.scalar(0).cast(kind))
        return np.ma.masked_array(_column(filled), _column(array.is_null()))
    if _is_number(kind) or pa.types.is_timestamp(kind) or pa.types.is_duration(kind):
        return array.to_numpy(zero_copy_only=False, writable=True)
    if kind == pa.time64("ns"):
        # Python's times have no nanoseconds.
        return _column(array.view(pa.duration("ns")))
    if pa.types.is_date(kind) or kind in _STRINGS:
        return array.to_numpy(zero_copy_only=False)
    return _objects(array.to_pylist())


_STRINGS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _objects(values: list[Any]) -> Any:
    return np.fromiter(values, object, len(values))


def _tensors(array: pa.Array) -> Any:
    """One array if none is null, and else an array of arrays."""
    kind = array.type
    present = array.storage.drop_null() if array.null_count else array.storage
    stored = _column(present.flatten()).reshape(len(present), *kind.shape)
    # The permutation leads from the stored order of the dimensions to the logical one.
    axes = kind.permutation or range(len(kind.shape))
    tensors = stored.transpose(0, *(axis + 1 for axis in axes))
    if array.null_count == 0:
        return tensors
    rest = iter(tensors)
    return _objects([next(rest) if is_valid else None for is_valid in array.is_valid().to_pylist()])


def _lists(lists: pa.Array) -> Any:
    """One array if the lists are all of one length, and else an array of arrays."""
    items = _column(lists.flatten())
    if pa.types.is_fixed_size_list(lists.type):
        lengths = np.full(len(lists), lists.type.list_size)
    else:
        lengths = np.diff(lists.offsets.to_numpy())
    if lists.null_count == 0 and len(lists) > 0 and (lengths == lengths[0]).all():
        return items.reshape(len(lists), lengths[0], *items.shape[1:])
    is_valid = lists.is_valid().to_numpy(zero_copy_only=False)
    rows = np.split(items, np.cumsum(lengths * is_valid)[:-1])
    return _objects([row if valid else None for row, valid in zip(rows, is_valid, strict=False)])


def as_torch(rows: pa.Table) -> dict[str, Any]:
    return {name: _tensor(name, values) for name, values in as_numpy(rows).items()}


def _tensor(name: str, values: Any) -> Any:
    import torch

    if isinstance(values, dict):
        return {key: _tensor(f"{name}.{key}", own) for key, own in values.items()}
    if isinstance(values, np.ma.MaskedArray):
        raise InvalidInputError(
            f'column {name!r} has nulls, which no tensor can: use format="numpy"'
        )
    if not isinstance(values, np.ndarray):
        return values
    if values.dtype == object:
        return [_tensor(name, each) if isinstance(each, np.ndarray) else each for each in values]
    return torch.from_numpy(values.view(np.int64) if values.dtype.kind in "mM" else values)
