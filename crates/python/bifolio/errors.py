"""The exceptions that Bifolio raises. Each is also the built-in kind that fits it, if one does."""


class Error(Exception):
    """The base of all of them."""


class InvalidInputError(Error, ValueError):
    """An argument is wrong: an unknown column, a row out of range, a batch of another schema."""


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
