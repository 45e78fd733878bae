"""What filters read: with a key index, with very many terms, and by their own account."""

import decimal
import http.client
import itertools
import uuid
from collections import Counter
from contextlib import closing

import numpy as np
import pyarrow as pa
import pytest
from bucket import Reply

import bifolio


def keyed(rows):
    rng = np.random.default_rng(0)
    keys = [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(rows)]
    return pa.table({"id": keys, "score": rng.random(rows), "note": [key[::-1] for key in keys]})


def count_cold_lookup(table, url, options, server, answer):
    """The round trips to `server`, which gets its replies from `answer`."""
    # The requests of one round trip are all made before any of them is answered.
    pause = 0.5
    server.intercept = lambda request: server.closed.wait(pause) or answer(request)
    server.requests.clear()
    file = bifolio.open(url, storage_options=options)
    assert file.read(filter=[("id", "==", table["id"][777])]) == table.slice(777, 1)
    assert file.io_stats().bytes < file.size / 10
    starts = sorted(request.time for request in server.requests)
    return 1 + sum(later - start >= pause for start, later in itertools.pairwise(starts))


def test_a_cold_lookup_takes_five_round_trips(bucket):
    table, url = keyed(200_000), "s3://bucket/k.bfo"
    bifolio.write(table, url, index=["id"], storage_options=bucket.options)
    assert 1 < count_cold_lookup(table, url, bucket.options, bucket, bucket.answer) <= 5


def test_a_cold_lookup_on_the_s3_server_takes_five_round_trips(s3, bucket):
    def relay(request):
        """The headers go on as they are, since they are signed."""
        address = s3["aws_endpoint"].removeprefix("http://")
        with closing(http.client.HTTPConnection(address)) as connection:
            connection.request(request.method, request.path, headers=dict(request.headers))
            response = connection.getresponse()
            headers = dict(response.headers)
            return Reply(response.status, response.read(), headers, has_length=False)

    table, url = keyed(200_000), "s3://bifolio/keys.bfo"
    bifolio.write(table, url, index=["id"], storage_options=s3)
    relayed = {**s3, "aws_endpoint": bucket.url}
    assert 1 < count_cold_lookup(table, url, relayed, bucket, relay) <= 5


def test_a_lookup_in_remote_shards_asks_few_of_them_for_more_than_their_end(bucket):
    table, url, shards = keyed(200_000), "s3://bucket/shards", 20
    options = {"storage_options": bucket.options}
    bifolio.write_dataset(table, url, file_rows=len(table) // shards, index=["id"], **options)
    bucket.requests.clear()
    found = bifolio.dataset(url, **options).read(filter=[("id", "==", table["id"][777])])
    assert found == table.slice(777, 1)
    reads = Counter(request.key for request in bucket.requests if request.key.endswith(".bfo"))
    assert len(reads) == shards
    assert sum(count > 1 for count in reads.values()) <= 3


LONG_LISTS = {
    "signed": pa.array(range(-3000, 3000)),
    "unsigned": pa.array([2**64 - 1 - row for row in range(6000)], pa.uint64()),
    "narrow": pa.array([row // 24 - 128 for row in range(6000)], pa.int8()),
    "floats": pa.array([float("nan"), -0.0, *(row / 4 for row in range(-2999, 2999))]),
    "decimals": pa.array([decimal.Decimal(row) / 100 for row in range(6000)]),
    "days": pa.array(range(6000), pa.date32()),
    "times": pa.array(range(6000), pa.timestamp("ms")),
    "instants": pa.array(range(6000), pa.timestamp("s", "Europe/Oslo")),
    "urls": pa.array([f"https://example.org/{row // 50:03}/pages/{row}" for row in range(6000)]),
    "bytes": pa.array([bytes([row // 30]) + bytes(row % 30) for row in range(6000)]),
    "coded": pa.array([f"w{row // 10:03}" for row in range(6000)]).dictionary_encode(),
}


@pytest.mark.parametrize("index", [[], ["x"]])
@pytest.mark.parametrize("name", LONG_LISTS)
def test_a_long_list_finds_its_rows_and_skips_others(path, name, index):
    column = pa.concat_arrays([LONG_LISTS[name], pa.nulls(1, LONG_LISTS[name].type)])
    bifolio.write(pa.table({"x": column}), path, index=index, chunk_bytes={"x": 16})
    file, values = bifolio.open(path), column.to_pylist()

    def rows_where(operator, listed):
        return file.read([], [("x", operator, listed)], row_numbers=True)["_row"].to_pylist()

    scattered = [*range(3300, 1000, -70), 1, 1, *range(4000, 4500), 5999]
    for places in (scattered, range(2900, 3100)):
        array = column.take(list(places))
        listed = array.to_pylist()
        members = set(listed)
        inside = [row for row, value in enumerate(values) if value in members]
        assert rows_where("in", listed) == rows_where("in", array) == inside
        assert rows_where("in", [None, *listed]) == inside
        assert rows_where("not in", listed) == sorted({*range(6000)} - {*inside})
        assert rows_where("not in", [None, *listed]) == []
    tested = file.explain([("x", "in", column.take(scattered))]).splitlines()[6]
    assert int(tested.split()[-1]) < 5000


def test_a_long_list_is_bound_to_each_type_that_shards_have(tmp_path):
    for name, kind in {"a": pa.int8(), "b": pa.uint16(), "c": pa.int64()}.items():
        bifolio.write(pa.table({"x": pa.array(range(100), kind)}), tmp_path / f"{name}.bfo")
    data = bifolio.dataset(tmp_path)
    found = data.read(filter=[("x", "in", np.arange(-300, 300, 7))])
    assert found["x"].to_pylist() == [*range(1, 100, 7)] * 3
    with pytest.raises(bifolio.InvalidInputError, match='compared with the string "a"'):
        data.read(filter=[("x", "in", [*range(100), "a"])])


@pytest.mark.parametrize("encoding", ["dictionary", "plain"])
def test_several_tests_of_the_same_strings(path, encoding):
    names = [None if row % 7 == 0 else f"n{row % 40}" for row in range(5000)]
    table = pa.table({"a": names, "b": names[::-1], "pair": [[name, "n1"] for name in names]})
    bifolio.write(table, path, encodings=dict.fromkeys(table.column_names, encoding))
    condition = (
        "(a LIKE '%3' OR length(a) = 2) AND a < b AND a IS NOT NULL"
        " AND length(pair) = 2 AND NOT array_contains(pair, 'n13')"
    )
    expected = [
        row
        for row, (a, b) in enumerate(zip(names, names[::-1], strict=True))
        if a and b and (a.endswith("3") or len(a) == 2) and a < b and a != "n13"
    ]
    found = bifolio.open(path).read([], condition, row_numbers=True)
    assert found["_row"].to_pylist() == expected != []


def test_a_long_list_of_lengths(path):
    bifolio.write(pa.table({"x": [[0] * length for length in range(100)]}), path)
    listed = ", ".join(map(str, range(1, 200, 4)))
    assert len(bifolio.open(path).read(filter=f"length(x) IN ({listed})")) == 25
    assert len(bifolio.open(path).read(filter=f"length(x) NOT IN ({listed})")) == 75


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
    bifolio.write_dataset(table, tmp_path, partition_by=["year"], file_rows=1000, **options)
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
