"""A table with a column of each type, whose values repeat and include the extreme ones."""

import random
from decimal import Decimal

import pyarrow as pa

FLOATS = [float("nan"), float("inf"), float("-inf"), -0.0, 0.0, 0.1, 1.5, -2.25, 3e38]
LETTERS = "abAB%_\\' éÉ日"
UNITS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
DAY = 86_400


def make_table(seed, rows):
    rng = random.Random(seed)

    def column(kind, value, extremes=()):
        """Half of all columns are sorted, so that statistics rule chunks out."""
        pool = [*extremes, *(value() for _ in range(40))]
        values = rng.choices(pool, k=rows)
        if rng.random() < 0.5 and not pa.types.is_nested(kind):
            values.sort()
        return pa.array([None if rng.random() < 0.1 else value for value in values], kind)

    def integers(kind):
        low = -(1 << kind.bit_width - 1) if pa.types.is_signed_integer(kind) else 0
        high = low + (1 << kind.bit_width) - 1
        return column(kind, lambda: rng.randint(max(low, -100), 100), [low, high])

    def decimals(kind):
        most = 10**kind.precision - 1
        extremes = [Decimal(f"{digits}e-{kind.scale}") for digits in (most, -most)]
        return column(kind, lambda: Decimal(rng.randint(-999, 999)).scaleb(-kind.scale), extremes)

    def counts(kind, low, high):
        storage = pa.int32() if kind.bit_width == 32 else pa.int64()
        return column(storage, lambda: rng.randrange(low, high), [low]).view(kind)

    def word():
        return "".join(rng.choices(LETTERS, k=rng.choice([0, 1, 2, 3, 20])))

    def some(value):
        return [None if rng.random() < 0.2 else value() for _ in range(rng.randrange(4))]

    def digit():
        return rng.randrange(4)

    def extension(kind, storage):
        return pa.ExtensionArray.from_storage(kind, storage)

    signed = [pa.int8(), pa.int16(), pa.int32(), pa.int64()]
    unsigned = [pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
    columns = {"n": pa.array(range(rows)), "nothing": pa.nulls(rows)}
    columns["flag"] = column(pa.bool_(), lambda: rng.random() < 0.5)
    columns |= {str(kind): integers(kind) for kind in signed + unsigned}
    for kind in [pa.float32(), pa.float64()]:
        columns[f"float{kind.bit_width}"] = column(kind, lambda: rng.choice(FLOATS), FLOATS)
    for kind in [pa.decimal128(4, 1), pa.decimal128(18, 0), pa.decimal128(38, 10)]:
        columns[f"decimal{kind.precision}"] = decimals(kind)
    if hasattr(pa, "decimal32"):
        columns["decimal_32"] = decimals(pa.decimal32(7, 2))
        columns["decimal_64"] = decimals(pa.decimal64(15, 3))
    for kind in [pa.string(), pa.large_string(), pa.string_view()]:
        columns[str(kind)] = column(kind, word)
    for kind in [pa.binary(), pa.large_binary(), pa.binary_view()]:
        columns[f"a_{kind}"] = column(kind, lambda: rng.randbytes(rng.choice([0, 1, 20])))
    columns["fixed"] = column(pa.binary(3), lambda: rng.randbytes(3))
    columns["date32"] = counts(pa.date32(), -20_000, 20_000)
    columns["date64"] = counts(pa.date64(), 0, 30 * DAY * 1000)
    for unit, ticks in UNITS.items():
        time = pa.time32(unit) if ticks <= 1000 else pa.time64(unit)
        columns[f"time_{unit}"] = counts(time, 0, DAY * ticks)
        columns[f"duration_{unit}"] = counts(pa.duration(unit), -DAY * ticks, 40 * DAY * ticks)
        columns[f"naive_{unit}"] = counts(pa.timestamp(unit), -DAY * ticks, DAY * ticks)
        zoned = pa.timestamp(unit, "Europe/Oslo")
        columns[f"zoned_{unit}"] = counts(zoned, -DAY * ticks, DAY * ticks)
    columns["span"] = column(pa.month_day_nano_interval(), lambda: (digit(), digit(), digit()))
    columns["uuid"] = extension(pa.uuid(), column(pa.binary(16), lambda: rng.randbytes(16)))
    columns["bool8"] = extension(pa.bool8(), column(pa.int8(), digit))
    columns["label"] = column(pa.string(), word).dictionary_encode()
    columns["code"] = integers(pa.int32()).dictionary_encode(null_encoding="encode")
    runs = column(pa.int64(), digit).slice(0, rows // 10)
    columns["runs"] = pa.RunEndEncodedArray.from_arrays(pa.array(range(10, rows + 1, 10)), runs)
    words = column(pa.string(), word).slice(0, rows // 10)
    columns["word_runs"] = pa.RunEndEncodedArray.from_arrays(columns["runs"].run_ends, words)
    if hasattr(pa, "json_"):
        columns["document"] = extension(pa.json_(), column(pa.string(), lambda: f"[{digit()}]"))
    home = pa.struct([("City", pa.string())])
    columns["person"] = column(
        pa.struct([("age", pa.int16()), ("home", home)]),
        lambda: {"age": rng.choice([None, digit()]), "home": rng.choice([None, {"City": word()}])},
    )
    for name in ["list_", "large_list", "list_view", "large_list_view"]:
        columns[name] = column(getattr(pa, name)(pa.int32()), lambda: some(digit))
    columns["pair"] = column(pa.list_(pa.int8(), 2), lambda: [digit(), digit()])
    columns["mapping"] = column(pa.map_(pa.string(), pa.int64()), lambda: [(word(), digit())])
    variants = pa.array(rng.choices([0, 1], k=rows), pa.int8())
    columns["either"] = pa.UnionArray.from_sparse(
        variants, [integers(pa.int32()), column(pa.string(), word)], ["number", "word"]
    )
    return pa.table(columns)
