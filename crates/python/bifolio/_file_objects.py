"""File objects such as `BytesIO` and fsspec's, in the form that the native module calls."""

import io
import os
import threading
from typing import Any

from bifolio.errors import InvalidInputError, InvalidTypeError


def _checked_name(file: Any) -> str:
    if isinstance(file, io.TextIOBase):
        raise InvalidTypeError('a file object has to be binary: open it with "rb" or "wb"')
    name = getattr(file, "name", None)
    return name if isinstance(name, str) else f"the {type(file).__name__}"


def _is_pipe(file: io.IOBase) -> bool:
    return not file.closed and not file.seekable()


class Source:
    """Reads at any place, for any number of threads."""

    def __init__(self, file: Any) -> None:
        self.name = _checked_name(file)
        if not hasattr(file, "seek") or (isinstance(file, io.IOBase) and _is_pipe(file)):
            raise InvalidInputError(f"{self.name} can't seek: read it into an io.BytesIO first")
        self._file = file
        self._locks = {os.getpid(): threading.Lock()}
        # The children of a fork share such a file's position, which a lock doesn't guard.
        is_plain = isinstance(getattr(file, "raw", file), io.FileIO)
        self._has_pread = is_plain and hasattr(os, "pread")

    def _lock(self) -> threading.Lock:
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def size(self) -> int:
        with self._lock():
            self._file.seek(0, os.SEEK_END)
            return int(self._file.tell())

    def read_at(self, offset: int, length: int) -> bytes:
        """Fewer bytes mean that the file ends there."""
        parts = []
        while length > 0 and (part := self._read_some(offset, length)):
            parts.append(part)
            offset += len(part)
            length -= len(part)
        return b"".join(parts)

    def _read_some(self, offset: int, length: int) -> Any:
        if self._has_pread:
            return os.pread(self._file.fileno(), length, offset)
        with self._lock():
            self._file.seek(offset)
            return self._file.read(length)


class Sink:
    def __init__(self, file: Any) -> None:
        self.name = _checked_name(file)
        self._file = file

    def write_all(self, data: bytes) -> None:
        while data:
            written = self._file.write(data)
            # Only an unbuffered file may take a part, and others needn't say how much they took.
            if not isinstance(self._file, io.RawIOBase):
                return
            if not written:
                raise BlockingIOError(f"{self.name} takes no more bytes")
            data = data[written:]

    def flush(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()
