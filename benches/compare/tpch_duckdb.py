"""TPC-H in DuckDB, on Bifolio's files and on the Parquet files that DuckDB itself writes.

Both are written by `COPY` with default options, and every query must give the same rows on both.
Run `scripts/build-duckdb` first.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

import bifolio.duckdb

TABLES = ["customer", "lineitem", "nation", "orders", "part", "partsupp", "region", "supplier"]
FORMATS = ["bfo", "parquet"]


class Timing(NamedTuple):
    wall: float
    cpu: float


def connect(extension: Path | None) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"allow_unsigned_extensions": True})
    bifolio.duckdb.load(connection, path=extension)
    return connection


def write_tables(folder: Path, scale: float, extension: Path | None) -> None:
    generator = Path(sys.executable).with_name("tpchgen-cli")
    generated = folder / "generated"
    options = ["--scale-factor", str(scale), "--output-dir", str(generated), "--quiet"]
    subprocess.run([generator, "parquet", *options], check=True)
    with connect(extension) as connection:
        for table in TABLES:
            source = generated / f"{table}.parquet"
            for format in FORMATS:
                paths = {"source": str(source), "target": str(folder / f"{table}.{format}")}
                connection.execute("COPY (FROM read_parquet($source)) TO $target", paths)
            source.unlink()
    generated.rmdir()


def with_views(folder: Path, format: str, extension: Path | None) -> duckdb.DuckDBPyConnection:
    connection = connect(extension)
    for table in TABLES:
        quoted = str(folder / f"{table}.{format}").replace("'", "''")
        connection.execute(f"CREATE VIEW {table} AS FROM '{quoted}'")
    return connection


def queries() -> list[str]:
    command = "cargo run --quiet --release --locked --package bifolio-duckdb --example tpch_queries"
    return json.loads(subprocess.check_output(command.split(), cwd=Path(__file__).parent))


def run(connection: duckdb.DuckDBPyConnection, query: str) -> tuple[Timing, list[Any]]:
    """The rows are sorted, since a query's order may leave ties."""
    statements = connection.extract_statements(query)
    wall, cpu = time.perf_counter(), time.process_time()
    results = [connection.execute(statement).fetchall() for statement in statements]
    timing = Timing(time.perf_counter() - wall, time.process_time() - cpu)
    return timing, sorted(row for rows in results for row in rows)


def measure(connections: list[duckdb.DuckDBPyConnection], query: str, rounds: int) -> list[Timing]:
    """The median of each connection. They take turns, after a round that doesn't count."""
    ours, theirs = (run(connection, query)[1] for connection in connections)
    if ours != theirs:
        sys.exit(f"The answers differ for:\n{query}")
    turns = [[run(connection, query)[0] for connection in connections] for _ in range(rounds)]
    return [combine(statistics.median, own) for own in zip(*turns, strict=True)]


def combine(function: Any, timings: Any) -> Timing:
    return Timing(*map(function, zip(*timings, strict=True)))


def print_line(name: str, ours: Timing, theirs: Timing) -> None:
    pairs = zip(ours, theirs, strict=True)
    cells = [f"{own * 1000:9.0f}{other * 1000:9.0f}{other / own:7.2f}" for own, other in pairs]
    print(f"{name:6}{''.join(cells)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the tables are kept for later runs")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--extension", type=Path, help="if it isn't in the bifolio package")
    arguments = parser.parse_args()

    folder = arguments.folder / f"tpch-{arguments.scale:g}"
    if not all((folder / f"{table}.{format}").exists() for table in TABLES for format in FORMATS):
        write_tables(folder, arguments.scale, arguments.extension)
    for format in FORMATS:
        size = sum(path.stat().st_size for path in folder.glob(f"*.{format}"))
        print(f"{format}: {size / 1e6:.0f} MB")

    connections = [with_views(folder, format, arguments.extension) for format in FORMATS]
    print(f"{'':6}{'wall time, ms':>25}{'CPU time, ms':>25}")
    print("query " + "  Bifolio  Parquet   lead" * 2)
    timings = []
    for number, query in enumerate(queries(), start=1):
        timings.append(measure(connections, query, arguments.rounds))
        print_line(str(number), *timings[-1])
    print_line("all", *(combine(sum, own) for own in zip(*timings, strict=True)))


if __name__ == "__main__":
    main()
