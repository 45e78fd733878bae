"""Runs benchmarks that have a target."""

import argparse
import multiprocessing
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

MIB = 1 << 20

# What was measured, its figure, and the least and the most that it should be.
Result = tuple[str, float, float, float]
# It takes the corpus, and a free path.
Check = Callable[[Path, Path], Iterator[Result]]


def resident(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def in_fresh_process(work: Callable[..., Any], *arguments: object) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def mock_s3() -> ModuleType:
    """The tests' stand-in for S3, which records its requests and can misbehave."""
    sys.path.append(str(Path(__file__).parents[2] / "crates/python/tests"))
    import bucket

    return bucket


def run(description: str, checks: list[Check], scratch: str | None) -> int:
    by_name = {check.__name__: check for check in checks}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("corpus", type=Path, help="the folder that corpus.py filled")
    parser.add_argument("checks", nargs="*", help=f"of {', '.join(by_name)}; default: all")
    parser.add_argument("--scratch", default=scratch, help="where the files go; needs 6 GB")
    args, missed = parser.parse_args(), False
    for name in args.checks or by_name:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            for what, figure, least, most in by_name[name](args.corpus, Path(folder) / "a.bfo"):
                met = least <= figure <= most
                missed |= not met
                verdict = "within" if met else "MISSES"
                print(f"{what}: {figure:.2f} ({verdict} {least:.3g}..{most:.3g})", flush=True)
    return int(missed)
