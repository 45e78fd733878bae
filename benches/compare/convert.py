"""Time `bifolio convert` from CSV beside pyarrow: `python convert.py CORPUS [CHECK...]`.

BIFOLIO names the command, which is otherwise the one on the PATH. Each ratio is its time, with
the start of its process, over pyarrow's to read the same CSV and write Parquet, both with their
defaults. The exit status is 1 if any is over the target.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from checks import Result, run

BIFOLIO = os.environ.get("BIFOLIO", "bifolio")
ROUNDS = 3
ROWS = 1_000_000
TARGET = 1.5


def bifolio(*arguments: str | Path) -> str:
    return subprocess.run([BIFOLIO, *arguments], check=True, capture_output=True, text=True).stdout


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def ratio(name: str, table: pa.Table, output: Path) -> Result:
    source, parquet = output.with_suffix(".csv"), output.with_suffix(".parquet")
    pyarrow.csv.write_csv(table, source)
    # pyarrow can't find the rows of such a file unless it is told.
    has_line_breaks = source.read_bytes().count(b"\n") > table.num_rows + 1
    options = pyarrow.csv.ParseOptions(newlines_in_values=has_line_breaks)

    def theirs() -> None:
        pyarrow.parquet.write_table(pyarrow.csv.read_csv(source, parse_options=options), parquet)

    def ours() -> None:
        bifolio("convert", "--force", source, output)

    turns = [(seconds(ours), seconds(theirs)) for _ in range(ROUNDS)]
    our_time, their_time = map(min, zip(*turns, strict=True))
    assert json.loads(bifolio("inspect", "--json", output))["rows"] == table.num_rows
    size = source.stat().st_size / 1e6
    what = f"{name}, {size:.0f} MB: {our_time:.2f} s over {their_time:.2f} s"
    return what, our_time / their_time, 0, TARGET


def public(corpus: Path, output: Path) -> Iterator[Result]:
    """The columns that CSV can hold, of the tables that mostly have such."""
    for name in ["cities", "flights", "lineitem", "passages"]:
        table = pa.ipc.open_file(corpus / f"{name}.arrow").read_all()
        flat = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
        yield ratio(name, table.select(flat), output)


def generated(_: Path, output: Path) -> Iterator[Result]:
    rng = np.random.default_rng(0)
    doubles = {f"x{at}": rng.normal(size=ROWS) for at in range(8)}
    yield ratio("doubles with all their digits", pa.table(doubles), output)

    wide = {f"n{at}": rng.integers(0, 1000, ROWS // 50) for at in range(1000)}
    yield ratio("1,000 columns of counts", pa.table(wide), output)

    micros = np.sort(rng.integers(1_700_000_000 * 10**6, 1_710_000_000 * 10**6, ROWS))
    events = {
        "time": pa.array(micros, pa.timestamp("us")),
        "url": [f"https://example.org/items/{item}" for item in rng.zipf(1.3, ROWS)],
        "status": rng.choice([200, 304, 404], ROWS),
        "cached": rng.random(ROWS) < 0.3,
        "seconds": rng.exponential(size=ROWS).round(3),
    }
    yield ratio("events", pa.table(events), output)


if __name__ == "__main__":
    sys.exit(run(__doc__, [public, generated], "/dev/shm"))
