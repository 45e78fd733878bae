"""Loads the DuckDB extension, with which DuckDB's own SQL reads and writes Bifolio files."""

import os
from pathlib import Path

from duckdb import DuckDBPyConnection

from bifolio.errors import InvalidInputError, NotFoundError

__all__ = ["load"]

_INSTALLED = Path(__file__).with_name("bifolio.duckdb_extension")


def load(connection: DuckDBPyConnection, *, path: str | os.PathLike[str] | None = None) -> None:
    """Give a connection's database `FROM 'x.bfo'`, `read_bifolio` and `COPY ... TO 'x.bfo'`.

    The connection has to allow unsigned extensions. `path` is the file that `scripts/build-duckdb`
    made, if that isn't in this package.
    """
    extension = _INSTALLED if path is None else Path(path).absolute()
    if not extension.is_file():
        raise NotFoundError(f"there is no {extension}: build it with scripts/build-duckdb")
    setting = connection.execute("SELECT current_setting('allow_unsigned_extensions')")
    if setting.fetchone() != (True,):
        raise InvalidInputError(
            "the extension isn't signed, so connect with "
            "duckdb.connect(config={'allow_unsigned_extensions': True})"
        )
    # LOAD takes no parameters.
    quoted = str(extension).replace("'", "''")
    connection.execute(f"LOAD '{quoted}'")
