"""Files must mean what docs/format.md says to a reader that knows nothing else."""

import random
from itertools import accumulate
from pathlib import Path

import independent_decoder
import numpy as np
import pyarrow as pa
import pytest

import bifolio

GOLDEN = Path(__file__).parents[3] / "tests" / "golden"
ROWS = range(1200)
RANDOM = random.Random(1)
WORDS = ["the", "quick", "brown", "fox", "jumps", "over", "a", "lazy", "dog", "naïve", "column"]
SENTENCES = [" ".join(RANDOM.choices(WORDS, k=6)) for _ in ROWS]
NUMBERS = [RANDOM.randrange(50) * 3 - 70 for _ in ROWS]
PRICES = [round(RANDOM.gauss(0, 50), 2) if row % 99 else 1 / 3 for row in ROWS]
LISTS = [[None, *NUMBERS[row : row + row % 7]] if row % 5 else None for row in ROWS]


@pytest.fixture
def decode(path):
    def decode(column, encoding=None, chunk_bytes=1000, **options):
        if encoding:
            options["encodings"] = {"x": encoding}
        if chunk_bytes:
            options["chunk_bytes"] = {"x": chunk_bytes}
        bifolio.write(pa.table({"x": column}), path, **options)
        return independent_decoder.File(path.read_bytes())

    return decode


@pytest.fixture
def check(decode):
    """Compares a column with what the decoder makes of it, and returns what the decoder met."""

    def check(column, *arguments, **options):
        file = decode(column, *arguments, **options)
        assert file.columns == pa.table({"x": column}).to_pydict()
        return file.met["x"]

    return check


def test_nulls_lists_bit_packing_a_dictionary_and_fsst_in_one_file(path):
    table = pa.table(
        {
            "list": LISTS,
            "word": [WORDS[row * row % 11] if row % 3 else None for row in ROWS],
            "text": [SENTENCES[row] if row % 200 else None for row in ROWS],
        }
    )
    encodings = {"list": "packed", "word": "dictionary", "text": "fsst"}
    bifolio.write(table, path, encodings=encodings, chunk_bytes={"list": 1000, "text": 4000})
    file = independent_decoder.File(path.read_bytes())
    assert file.columns == table.to_pydict()
    assert file.met["list"] >= {"packed", "integers 1", "bits 2"}
    assert file.met["word"] >= {"dictionary", "bits 2"}
    assert file.met["text"] >= {"fsst", "bits 3", "chunk statistics"}


@pytest.mark.parametrize("encoding", ["plain", "packed", "dictionary", "lz4", "zstd"])
@pytest.mark.parametrize("kind", [pa.int8(), pa.int64(), pa.decimal256(40)], ids=str)
def test_encodings_of_numbers(check, encoding, kind):
    assert encoding in check(pa.array(NUMBERS[:100] * 12, kind), encoding)


@pytest.mark.parametrize("encoding", ["plain", "dictionary", "fsst", "onpair", "lz4", "zstd"])
def test_encodings_of_strings(check, encoding):
    assert encoding in check([*SENTENCES, "", "ÿ" * 200], encoding, 4000)


@pytest.mark.parametrize(
    ("column", "encoding", "expected"),
    [
        (np.array(PRICES, "f4"), "alp", "alp exceptions"),
        (PRICES, "alp", "alp exceptions"),
        ([row * 7919 % 9999 * 0.01 for row in ROWS], "alp", "alp multiplied"),
        (np.array(PRICES, "f2"), "split", "split"),
        (np.array(PRICES, "f4"), "split", "split"),
        (PRICES, "split", "split"),
        (np.array(PRICES, "f4").astype("f8"), "split", "split"),
        ([1.5, 1.75, 1.25] * 99, "packed", "packed"),
    ],
)
def test_encodings_of_floats(check, column, encoding, expected):
    assert expected in check(column, encoding)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([5 for _ in ROWS], {"integers 0"}),
        (NUMBERS, {"integers 1", "words 32"}),
        ([RANDOM.randrange(-(2**40), 2**40) for _ in ROWS], {"integers 1", "words 64"}),
        ([NUMBERS[row] + (10**6 if row % 99 else 0) for row in ROWS], {"integers 1", "patches"}),
        ([NUMBERS[row] + (0 if row % 99 else 10**6) for row in ROWS], {"integers 1", "patches"}),
        (list(accumulate(number - 1000 for number in NUMBERS)), {"integers 2", "words 32"}),
        ([-(2**63), 2**63 - 1, 0] * 99, {"integers 2", "words 64"}),
        ([row // 70 * 7919 % 1000 for row in ROWS], {"integers 3"}),
    ],
)
def test_layouts_of_integers(check, column, expected):
    assert check(column, "packed", None) >= {"packed", *expected}


@pytest.mark.parametrize(
    ("layout", "valid"),
    [
        (0, lambda row: True),
        (1, lambda row: False),
        (2, lambda row: row % 2),
        (3, lambda row: row % 200),
        (4, lambda row: row % 200 == 0),
        (5, lambda row: row // 200 % 2),
    ],
)
def test_layouts_of_bits(check, layout, valid):
    column = pa.array([row if valid(row) else None for row in ROWS], pa.int32())
    assert f"bits {layout}" in check(column, chunk_bytes=None)


def dictionary(keys, entries):
    return pa.DictionaryArray.from_arrays(pa.array(keys, pa.int8()), entries)


LETTERS = dictionary([1, 0, None, 2, 1], ["a", None, "c"])
VARIANTS = pa.array([0, 1, 1, 0, 1], pa.int8())
OFFSETS = pa.array([0, 0, 1, 1, 2], pa.int32())
SHAPES = {
    "no rows": pa.array([], pa.int8()),
    "null": pa.nulls(9),
    "boolean": [number % 2 == 0 for number in NUMBERS],
    "unsigned": pa.array([2**64 - 1, 0, 2**63], pa.uint64()),
    "fixed binary": pa.array([RANDOM.randbytes(5) for _ in ROWS], pa.binary(5)),
    "list view": pa.array([["a", None], None, []], pa.list_view(pa.string_view())),
    "fixed list": pa.array([[1, None, 3], None] * 600, pa.list_(pa.int16(), 3)),
    "empty fixed list": pa.array([[], None], pa.list_(pa.int16(), 0)),
    "required items": pa.array([[1, 2], None], pa.list_(pa.field("item", pa.int8(), False))),
    "struct": [{"a": LISTS[row], "b": {"c": SENTENCES[row]}} if row % 9 else None for row in ROWS],
    "empty struct": pa.array([{}, None] * 600, pa.struct([])),
    "run ends": pa.RunEndEncodedArray.from_arrays([3, 7, 9], ["a", None, "b"]),
    "sparse union": pa.UnionArray.from_sparse(VARIANTS, [LETTERS, pa.array([1, 2, None, 4, 5])]),
    "dense union": pa.UnionArray.from_dense(
        VARIANTS, OFFSETS, [pa.array([1, None]), pa.array([1.5, 2.5, None])]
    ),
    "dictionary versions": pa.chunked_array([LETTERS, dictionary([1, 0], ["q", "r"])]),
    "nested dictionaries": pa.StructArray.from_arrays(
        [
            dictionary([3, 0, 2, 1, 4], pa.StructArray.from_arrays([LETTERS, OFFSETS], "pq")),
            pa.ListArray.from_arrays([0, 1, 1, 2, 4, 4], dictionary([0, 1, 1, 0], [7, 8])),
        ],
        "ab",
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(check, shape):
    check(SHAPES[shape], chunk_bytes=200)


def test_a_map_is_a_list_of_structs(decode):
    file = decode(pa.array([[("a", 1), ("b", None)], None], pa.map_(pa.string(), pa.int8())))
    assert file.columns["x"] == [[{"key": "a", "value": 1}, {"key": "b", "value": None}], None]


def test_statistics_count_nans_and_leave_them_out_of_the_bounds(decode):
    column = [float("nan")] * 300 + [float("nan"), 1.0, -0.0, None] * 200
    file = decode(column, "plain")
    assert repr(file.columns["x"]) == repr(column)
    assert "chunk statistics" in file.met["x"]


@pytest.mark.parametrize(
    "column",
    [
        [[[1]], [list(range(900)), None] * 3, None],
        pa.array([list(range(2000)), None] * 2, pa.list_(pa.int32(), 2000)),
    ],
)
def test_a_row_across_chunks(check, column):
    assert "row across chunks" in check(column, "plain", 500)


def test_a_row_across_pages(check):
    column = [["a"], [f"{item:1000}" for item in range(9000)], ["b"]]
    assert "row across pages" in check(column, "plain", None, memory_budget=1 << 16)


def test_models_over_several_pages(check):
    column = [SENTENCES[row % 9] * 40 for row in range(3000)]
    assert check(column, "fsst", None, memory_budget=1 << 16) >= {"fsst", "pages"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("entropy", {"integers 6", "integers 7", "integers 8", "tokens", "zstd-dictionary"}),
        ("long-chunks", {"integers 9", "mask 4"}),
        ("sentinels", {"wide split"}),
        ("large-dictionary", {"large-dictionary"}),
        ("shared-entries", {"shared-entries"}),
        ("shared-history", {"zstd"}),
        ("relations", {"mapped", "residual", "map of 1", "sum of 1", "sum of 2", "product of 2"}),
    ],
)
def test_golden_files(name, expected):
    path = GOLDEN / f"{name}.bfo"
    file = independent_decoder.File(path.read_bytes())
    # As text, a NaN equals itself and -0 differs from 0.
    assert repr(file.columns) == repr(bifolio.open(path).read().to_pydict())
    assert set().union(*file.met.values()) >= expected


def test_checkpoints():
    file = independent_decoder.File((GOLDEN / "checkpoints.bfo").read_bytes())
    assert file.checkpoint_rows == [600, 1200, 1800]


def test_the_decoder_notices_a_change_to_any_byte(decode):
    file = decode(WORDS * 20, "dictionary", 50)
    assert file.met["x"] >= {"dictionary", "chunk statistics"}
    for at, byte in enumerate(file.data):
        with pytest.raises(AssertionError):
            independent_decoder.File(file.data[:at] + bytes([byte ^ 1]) + file.data[at + 1 :])


def test_a_key_index(check):
    for column in (SENTENCES, [number if number % 4 else None for number in NUMBERS * 4]):
        assert "index" in check(column, index=["x"])
