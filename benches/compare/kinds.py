"""Generate tables of kinds that the corpus lacks: `python kinds.py DIR`, then `compare.py DIR`."""

import hashlib
import json
import sys
import uuid
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
from corpus import build_missing

ROWS = 300_000


def words(rng: np.random.Generator, count: int) -> np.ndarray:
    """Made-up words, of which a few are common and most are rare."""
    syllables = [a + b for a in "bdfgklmnprstv" for b in ("a", "e", "i", "o", "u", "an", "er")]
    known = ["".join(rng.choice(syllables, rng.integers(1, 4))) for _ in range(5000)]
    return np.array(known)[rng.zipf(1.3, count) % len(known)]


def logs(rng: np.random.Generator) -> dict[str, object]:
    times = np.cumsum(rng.exponential(3e6, ROWS)).astype(np.int64) + 1_700_000_000 * 10**9
    parts = zip(rng.integers(1, 255, (ROWS, 2)), words(rng, ROWS), times, strict=True)
    lines = [
        f'10.0.{a % 8}.{b} - - [{np.datetime64(int(time), "ns")}] "GET /api/v2/{word} HTTP/1.1" '
        f'200 {a * b} "-" "Mozilla/5.0 (X11; Linux x86_64; rv:{120 + a % 4}.0)"'
        for (a, b), word, time in parts
    ]
    return {"line": lines, "at": pa.array(times, pa.timestamp("ns"))}


def urls(rng: np.random.Generator) -> dict[str, object]:
    parts = zip(words(rng, 3 * ROWS).reshape(-1, 3), rng.integers(10**6, size=ROWS), strict=True)
    return {"url": [f"https://www.{a}.example/{b}/{c}?id={n}" for (a, b, c), n in parts]}


def digests(rng: np.random.Generator) -> dict[str, object]:
    return {
        "sha256": [hashlib.sha256(rng.bytes(8)).hexdigest() for _ in range(ROWS)],
        "uuid": [str(uuid.UUID(bytes=rng.bytes(16), version=4)) for _ in range(ROWS)],
    }


def documents(rng: np.random.Generator) -> dict[str, object]:
    parts = zip(words(rng, 3 * ROWS).reshape(-1, 3), rng.integers(10**5, size=ROWS), strict=True)
    events = ({"user": a, "tags": [b, c], "amount": int(n) / 100} for (a, b, c), n in parts)
    return {"json": [json.dumps(event) for event in events]}


def sensors(rng: np.random.Generator) -> dict[str, object]:
    def walk() -> np.ndarray:
        return np.cumsum(rng.normal(size=4 * ROWS))

    return {
        "at": pa.array(np.arange(4 * ROWS) * 100 + 1_700_000_000_000, pa.timestamp("ms")),
        "celsius": np.round(20 + walk() / 100, 2),
        "volts": (np.round(walk()) * (3.3 / 4096)).astype(np.float32),
        "exact": walk(),
        "alarm": walk() > 500,
    }


def sparse(rng: np.random.Generator) -> dict[str, object]:
    def rare() -> np.ndarray:
        return rng.random(ROWS) < 0.01

    nulls = {f"n{i}": pa.array(rng.integers(10**6, size=ROWS), mask=~rare()) for i in range(10)}
    zeros = {f"z{i}": rng.random(ROWS) * rare() for i in range(10)}
    return {"id": np.arange(ROWS), **nulls, **zeros}


def halves(rng: np.random.Generator) -> dict[str, object]:
    values = rng.normal(size=20_000 * 384).astype(np.float16).astype(np.float32)
    return {"id": np.arange(20_000), "vector": pa.FixedSizeListArray.from_arrays(values, 384)}


def pixels(rng: np.random.Generator) -> dict[str, object]:
    """Smooth 32 x 32 pictures, clipped to black in places."""
    shades = rng.normal(size=(30_000, 32, 32)).cumsum(axis=1).cumsum(axis=2) * 3 + 40
    values = shades.clip(0, 255).astype(np.uint8).ravel()
    return {"id": np.arange(30_000), "image": pa.FixedSizeListArray.from_arrays(values, 1024)}


def small(rng: np.random.Generator) -> dict[str, object]:
    return {"id": np.arange(300), "name": words(rng, 300), "score": np.round(rng.random(300), 3)}


def wide(rng: np.random.Generator) -> dict[str, object]:
    return {f"f{i}": np.round(rng.normal(size=5000), 1 + i % 4) for i in range(1000)}


def builder(kind: Callable[[np.random.Generator], dict[str, object]]) -> Callable[[Path], pa.Table]:
    return lambda _: pa.table(kind(np.random.default_rng(0)))


if __name__ == "__main__":
    kinds = (logs, urls, digests, documents, sensors, sparse, halves, pixels, small, wide)
    build_missing(Path(sys.argv[1]), {kind.__name__: builder(kind) for kind in kinds})
