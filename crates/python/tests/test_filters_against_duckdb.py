"""Seeded random filters of every kind keep the rows that DuckDB's do, however those are stored."""

import datetime
import decimal
import random
import uuid

import pyarrow as pa
import pytest

import bifolio

ROWS = 3000
KEYS = ["small", "large", "text", "label", "blob", "uuid", "time", "user.age"]
LETTERS = "abAB%_.éÉ\n日"
COMPARISONS = ["=", "<>", "<", "<=", ">", ">="]


def word(rng):
    return "".join(rng.choices(LETTERS, k=rng.randrange(5)))


def make_table(rng):
    def column(value, kind=None):
        return pa.array([None if rng.random() < 0.1 else value() for _ in range(ROWS)], kind)

    def some(value):
        return [None if rng.random() < 0.2 else value() for _ in range(rng.randrange(4))]

    def moment():
        return datetime.datetime(2024, 1, 1) + datetime.timedelta(hours=rng.randrange(200))

    def pairs():
        return list(zip(rng.sample("abcd", 3), some(lambda: rng.randrange(5)), strict=False))

    return pa.table(
        {
            "n": range(ROWS),
            "small": column(lambda: rng.randrange(256), pa.uint8()),
            "large": column(lambda: rng.randrange(-2000, 2000)),
            "real": column(lambda: rng.randrange(-400, 400) / 4),
            "price": column(lambda: decimal.Decimal(rng.randrange(999)) / 4, pa.decimal128(9, 2)),
            "text": column(lambda: word(rng)),
            "other": column(lambda: word(rng), pa.large_string()),
            "label": column(lambda: word(rng)[:2]).dictionary_encode(),
            "blob": column(lambda: rng.randbytes(rng.randrange(2))),
            "uuid": column(lambda: rng.randbytes(16), pa.uuid()),
            "time": column(moment, pa.timestamp("ms")),
            "day": column(lambda: moment().date()),
            "user": column(
                lambda: {"age": rng.choice([None, *range(90)]), "tags": some(lambda: word(rng))}
            ),
            "list": column(lambda: some(lambda: rng.randrange(6)), pa.list_(pa.int32())),
            "pair": column(
                lambda: [rng.randrange(6), rng.choice([None, 1])], pa.list_(pa.int8(), 2)
            ),
            "map": column(pairs, pa.map_(pa.string(), pa.int64())),
        }
    )


def spelled(value):
    match value:
        case None:
            return "NULL"
        case str() | uuid.UUID():
            return f"'{value}'"
        case datetime.datetime():
            return f"TIMESTAMP '{value}'"
    return str(value)


def make_test(rng, values):
    key = rng.choice([key for key in KEYS if key != "blob"])
    listed = ", ".join(map(spelled, rng.sample(values[key], rng.choice([1, 3, 60]))))
    text = rng.choice(["text", "other", "label"])
    measured = rng.choice([text, "list", "pair", "user.tags"])
    compare = rng.choice(COMPARISONS)
    left, right = rng.choice(
        [
            rng.sample(["small", "large", "real", "price", "user.age"], 2),
            ("text", "other"),
            ("time", "day"),
        ]
    )
    return rng.choice(
        [
            f"{key} = {spelled(rng.choice(values[key]))}",
            f"{key} IN ({listed})",
            f"{key} {compare} {spelled(rng.choice(values[key]))}",
            f"{key} IS NULL",
            f"{rng.choice(['contains', 'starts_with', 'ends_with'])}({text}, '{word(rng)[:2]}')",
            f"{text} {rng.choice(['LIKE', 'NOT LIKE', 'ILIKE'])} '{word(rng)}{rng.choice('%_a')}'",
            f"{text} LIKE '%!{rng.choice('%_')}%' ESCAPE '!'",
            f"regexp_matches({text}, '{rng.choice(['^a', 'b$', 'a.b', '[éÉ]{2}', '(?i)ab|日'])}')",
            f"length({measured}) {compare} {rng.randrange(4)}",
            f"array_contains({rng.choice(['list', 'pair'])}, {rng.choice([1, 2, 5, 'NULL'])})",
            f"array_contains(user.tags, '{word(rng)[:1]}')",
            f"map['{rng.choice('abz')}'] {rng.choice([f'{compare} 2', 'IS NULL', 'IN (1, 3)'])}",
            f"{left} {compare} {right}",
        ]
    )


def make_filter(rng, values, depth):
    if depth == 0 or rng.random() < 0.3:
        return make_test(rng, values)
    terms = (f"({make_filter(rng, values, depth - 1)})" for _ in range(rng.randint(1, 3)))
    joined = rng.choice([" AND ", " OR "]).join(terms)
    return f"NOT ({joined})" if rng.random() < 0.3 else joined


@pytest.mark.parametrize("seed", range(4))
def test_random_filters_agree(seed, tmp_path, db):
    rng = random.Random(seed)
    table = make_table(rng)
    small_chunks = {"chunk_bytes": dict.fromkeys(table.column_names, 200)}
    bifolio.write(table, tmp_path / "plain.bfo", **small_chunks)
    bifolio.write(table, tmp_path / "indexed.bfo", index=KEYS, memory_budget=2 << 20)
    bifolio.write_dataset(table, tmp_path / "shards", file_rows=700, index=KEYS)
    sources = [bifolio.dataset(path) for path in tmp_path.iterdir()]
    assert bifolio.open(tmp_path / "indexed.bfo").verify() == []
    db.register("source", table)
    db.execute("CREATE TABLE t AS SELECT * FROM source")
    flat = table.flatten()
    values = {key: flat[key].to_pylist() for key in KEYS}
    for _ in range(250):
        condition = make_filter(rng, values, 2)
        quoted = condition.replace("user.", '"user".').replace("map[", '"map"[')
        expected = [
            n for (n,) in db.execute(f"FROM t SELECT n WHERE {quoted} ORDER BY n").fetchall()
        ]
        for source in sources:
            assert source.read(["n"], condition)["n"].to_pylist() == expected, (source, condition)
