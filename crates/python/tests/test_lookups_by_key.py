"""What filters read: with a key index, with very many terms, and by their own account."""

import decimal
import itertools
import uuid

import numpy as np
import pyarrow as pa
import pytest

import bifolio


def keyed(rows):
    rng = np.random.default_rng(0)
    keys = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(rows)]
    return pa.table({"id": keys, "score": rng.random(rows), "note": [key[::-1] for key in keys]})


def test_a_cold_lookup_takes_five_round_trips(bucket):
    table = keyed(200_000)
    bifolio.write(table, "s3://bucket/k.bfo", index=["id"], storage_options=bucket.options)
    # The requests of one round trip are all made before any of them is answered.
    pause = 0.5
    bucket.intercept = lambda request: bucket.closed.wait(pause) or None
    bucket.requests.clear()
    file = bifolio.open("s3://bucket/k.bfo", storage_options=bucket.options)
    assert file.read(filter=[("id", "==", table["id"][777])]) == table.slice(777, 1)
    starts = sorted(request.time for request in bucket.requests)
    assert 1 + sum(later - start >= pause for start, later in itertools.pairwise(starts)) <= 5
    assert file.io_stats().bytes < file.size / 10


def test_a_cold_lookup_on_the_s3_server(s3):
    table = keyed(200_000).select(["id"])
    bifolio.write(table, "s3://bifolio/keys.bfo", index=["id"], storage_options=s3)
    file = bifolio.open("s3://bifolio/keys.bfo", storage_options=s3)
    assert file.read(filter=[("id", "==", table["id"][777])]) == table.slice(777, 1)
    # The tail, a bucket, a header, the model together with the key's chunk, and the row's chunk.
    assert file.io_stats().requests <= 6


@pytest.mark.parametrize("keys", [[b"", b"\0", b"a"], [-(2**63), 2**63 - 1, 0], [0.0, -1.5, 2.0]])
def test_keys_at_the_ends_of_their_type(path, keys):
    bifolio.write(pa.table({"id": keys}), path, index=["id"])
    for count in (1, 2, 3):
        for wanted in itertools.combinations(keys, count):
            found = bifolio.open(path).read(filter=[("id", "in", wanted)])
            assert tuple(found["id"].to_pylist()) == wanted


def test_a_thousand_pairs_read_each_chunk_once(path):
    a, b = np.random.default_rng(0).integers(10**6, size=(2, 50_000)).tolist()
    bifolio.write(pa.table({"a": a, "b": b}), path)
    file = bifolio.open(path)
    pairs = [[("a", "==", x), ("b", "==", y)] for x, y in zip(a[::50], b[::50], strict=True)]
    assert file.read([], pairs, row_numbers=True)["_row"].to_pylist() == list(range(0, 50_000, 50))
    assert file.io_stats().bytes < 1.2 * file.size


def test_explain_tells_what_is_skipped_and_by_what(tmp_path):
    table = keyed(6000).append_column("n", [range(6000)])
    table = table.append_column("year", [[2023] * 2000 + [2024] * 4000])
    options = {"index": ["id"], "chunk_bytes": {"n": 16}}
    bifolio.write_dataset(table, tmp_path, ["year"], file_rows=1000, **options)
    data = bifolio.dataset(tmp_path)

    def last_numbers(condition):
        return [int(line.split()[-1]) for line in data.explain(condition).splitlines()[1:7]]

    assert last_numbers(f"year = 2024 AND n < 4000 AND id = '{table['id'][3500]}'") == [
        2,
        2,
        1999,
        0,
        0,
        1,
    ]
    *_, by_chunks, tested = last_numbers("n = 3500")
    assert by_chunks + tested == 1000 and 0 < tested < 1000


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("contains(id, 1)", "Int64 is no text"),
        ("regexp_matches(name, '(')", "unclosed group"),
        ("name LIKE 'a!' ESCAPE '!'", "ends with its escape"),
        ("length(id) = 1", "Int64 has no length"),
        ("length(id) IS NULL", "Int64 has no length"),
        ("length(name) = 'a'", "its length"),
        ("array_contains(name, 'a')", "Utf8 is no list"),
        ("name['a'] IS NULL", "Utf8 is no map"),
        ("id < name", "Int64 can't be compared with Utf8"),
    ],
)
def test_a_filter_that_suits_no_such_column_is_refused(file, condition, cause):
    with pytest.raises(bifolio.InvalidInputError, match=cause):
        file.read(filter=condition)


def test_a_column_that_only_folders_have_is_not_taken_for_null(tmp_path):
    (tmp_path / "year=2").mkdir()
    bifolio.write(pa.table({"n": [1, 2]}), tmp_path / "year=2" / "a.bfo")
    with pytest.raises(bifolio.InvalidInputError, match="only a folder"):
        bifolio.dataset(tmp_path).read(filter="n = year")


def test_a_decimal_equals_the_double_that_is_nearest_to_it(path):
    texts = ["0.1", "123456.789", *map(str, range(100_000, 100_100))]
    exact = pa.array(map(decimal.Decimal, texts), pa.decimal128(38, 18))
    bifolio.write(pa.table({"exact": exact, "near": list(map(float, texts))}), path)
    assert len(bifolio.open(path).read(filter="exact = near")) == len(texts)


def test_a_column_of_uuids_is_not_compared_with_one_of_text(path):
    bifolio.write(pa.table({"id": pa.array([bytes(16)], pa.uuid()), "text": ["0"]}), path)
    with pytest.raises(bifolio.InvalidInputError, match="a UUID is no text"):
        bifolio.open(path).read(filter="id = text")


def test_each_byte_of_a_binary_value_is_a_character(path):
    bifolio.write(pa.table({"x": [b"a\xffb", "aéb".encode()]}), path)
    for condition in ["x LIKE 'a_b'", "x ILIKE ('A_B')", "regexp_matches(x, '^a.b')"]:
        assert bifolio.open(path).read(filter=condition)["x"].to_pylist() == [b"a\xffb"]
    assert len(bifolio.open(path).read(filter="x LIKE '_é%'")) == 1
