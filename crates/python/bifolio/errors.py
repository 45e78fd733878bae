"""The exceptions that Bifolio raises. Each is also the built-in kind that fits it, if one does."""


class Error(Exception):
    """The base of all of them."""


class InvalidInputError(Error, ValueError):
    """An argument is wrong: an unknown column, a row out of range, a batch of another schema."""


class InvalidTypeError(InvalidInputError, TypeError):
    """An argument is of the wrong type."""


class OutOfRangeError(InvalidInputError, IndexError):
    """`file[row]` names a row that the file, the dataset or the table doesn't have."""


class CorruptionError(Error):
    """The file is damaged, or is no Bifolio file."""


class UnsupportedError(Error):
    """The file needs a newer release."""


class LimitError(Error):
    """The data is larger than a documented limit allows."""


class StorageError(Error, OSError):
    """The disk or the object store failed."""


class NotFoundError(StorageError, FileNotFoundError):
    """There is no such file or folder."""


class ExistsError(StorageError, FileExistsError):
    """A folder already has shards."""


class TimedOutError(StorageError, TimeoutError):
    """The storage didn't answer or didn't keep up."""


class OutOfMemoryError(StorageError, MemoryError):
    """The system gives the process no more memory, or no more address space."""


class FencedError(Error):
    """Another process has become the store's streaming writer, or has made the store again."""


class VacuumedError(Error):
    """A vacuum has removed the version or the staged files that were needed."""


class ConflictError(Error):
    """Another process changed the table in a way that this change can't follow. Nothing changed."""
