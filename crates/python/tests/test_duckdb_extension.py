"""DuckDB's own SQL on Bifolio's files and tables, against the same SQL on the Arrow table."""

import os
import random
import sys

import awkward
import duckdb
import libraries
import pyarrow as pa
import pytest
from every_type import LETTERS, make_table

import bifolio
import bifolio.duckdb

ROWS = 5000
SETTINGS = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
COMPARISONS = ["=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM", "IS NOT DISTINCT FROM"]
TEXTS = ["string", "large_string", "string_view", "label", "word_runs", "person.home.city"]
INDEXED = ["int64", "uint8", "string", "a_binary", "uuid", "naive_ms", "label", "person.age"]


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    folder = tmp_path_factory.mktemp("it's")
    return libraries.install(sys.executable, "scripts/build-duckdb", folder)


@pytest.fixture
def db(extension, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect(config=SETTINGS | {"allow_unsigned_extensions": True}) as connection:
        bifolio.duckdb.load(connection, path=extension)
        connection.execute("SET threads = 3")
        yield connection


def rows(db, query, *parameters):
    return db.execute(query, parameters).fetchall()


def copy_of(db, table):
    """As DuckDB's table `t`, so that pyarrow has no part in its filters."""
    db.register("arrow", table)
    db.execute("CREATE TABLE t AS FROM arrow")


def as_text(db, source):
    return rows(db, f"SELECT COLUMNS(*)::VARCHAR FROM {source}")


def types(db, source):
    return [column[:2] for column in rows(db, f"DESCRIBE FROM {source}")]


def constants_of(db, column):
    """SQL for each value of a column, in the column's own type."""
    query = f"SELECT DISTINCT {column}::VARCHAR, typeof({column}) FROM t ORDER BY ALL LIMIT 60"
    escaped = [(text and text.replace("'", "''"), kind) for text, kind in rows(db, query)]
    return ["NULL" if text is None else f"'{text}'::{kind}" for text, kind in escaped]


def make_test(rng, column, constants):
    first, second = rng.choices(constants, k=2)
    negation = rng.choice(["", "NOT "])
    tests = [
        f"{column} {rng.choice(COMPARISONS)} {first}",
        f"{first} {rng.choice(COMPARISONS)} {column}",
        f"{column} {negation}BETWEEN {first} AND {second}",
        f"{column} > {first} AND {column} < {second}",
        f"{column} {negation}IN ({', '.join(rng.choices(constants, k=rng.choice([2, 9])))})",
        f"{column} IS {negation}NULL",
    ]
    if column in TEXTS:
        part = "".join(rng.choices(LETTERS, k=rng.randrange(3))).replace("'", "''")
        function = rng.choice(["contains", "starts_with", "ends_with"])
        pattern = rng.choice(["{}%", "%{}", "%{}%", "_{}%", "%{}%a%"]).format(part)
        tests += [f"{function}({column}, '{part}')", f"{column} {negation}LIKE '{pattern}'"] * 2
        tests += [f"{column} COLLATE NOCASE = {first}"]
    if column.startswith(("naive", "zoned", "date")):
        kind = (
            "TIMESTAMPTZ" if "zoned" in column else rng.choice(["DATE", "TIMESTAMP_S", "TIMESTAMP"])
        )
        tests += [f"{column} {rng.choice(COMPARISONS)} {first}::TIMESTAMP::{kind}"] * 2
        tests += [f"{column}::TIMESTAMP::{kind} = {first}::TIMESTAMP::{kind}"]
    if column in ["flag", "bool8"]:
        tests += [column]
    if "int" in column or "float" in column or "decimal_" in column:
        tests += [f"{column} {rng.choice(COMPARISONS)} {rng.choice(['1.5', '0.1', '300', '-1e0'])}"]
    return rng.choice(tests)


def make_filter(rng, constants, depth):
    if depth == 0:
        return make_test(rng, *rng.choice(list(constants.items())))
    terms = [make_filter(rng, constants, rng.randrange(depth)) for _ in range(rng.randint(1, 3))]
    joined = rng.choice([" AND ", " OR "]).join(f"({term})" for term in terms)
    return f"NOT ({joined})" if rng.random() < 0.3 else joined


@pytest.mark.parametrize("seed", range(int(os.environ.get("BIFOLIO_SEEDS", "1"))))
def test_random_filters_over_every_type_agree(db, seed):
    rng = random.Random(seed)
    table = make_table(seed, ROWS)
    copy_of(db, table)
    bifolio.write(table, "small_chunks.bfo", chunk_bytes=dict.fromkeys(table.column_names, 200))
    bifolio.write_dataset(table, "shards", file_rows=1500, index=INDEXED)
    columns = [*table.column_names, "person.age", "person.home", "person.home.city"]
    constants = {column: constants_of(db, column) for column in columns}
    filters = [make_test(rng, *column) for column in constants.items() for _ in range(6)]
    filters += [make_filter(rng, constants, 2) for _ in range(150)]
    for condition in filters:
        source = rng.choice(["'small_chunks.bfo'", "read_bifolio('shards')"])
        expected = rows(db, f"SELECT list(n ORDER BY n) FROM t WHERE {condition}")
        found = rows(db, f"SELECT list(n ORDER BY n) FROM {source} WHERE {condition}")
        assert found == expected, (source, condition)


def test_every_type_comes_out_as_from_arrow(db):
    table = make_table(0, ROWS)
    copy_of(db, table)
    bifolio.write(table, "t.bfo")
    assert types(db, "'t.bfo'") == types(db, "t")
    assert as_text(db, "'t.bfo'") == as_text(db, "t")
    for name in table.column_names:
        alone = f'(SELECT "{name}" FROM {{}})'
        assert as_text(db, alone.format("'t.bfo'")) == as_text(db, alone.format("t")), name


def test_few_strings_may_be_followed_by_many(db):
    words = [str(row % 3 if row < 20_000 else row) if row % 10 else None for row in range(40_000)]
    table = pa.table({"word": words, "label": pa.array(words).dictionary_encode()})
    bifolio.write(table, "t.bfo")
    db.execute("SET threads = 1")
    for column in table.column_names:
        assert rows(db, f"SELECT {column} FROM 't.bfo'") == [(word,) for word in words]


def test_a_type_that_duckdb_cannot_import_is_refused_by_its_column(db):
    bifolio.write(pa.table({"id": [1], "huge": pa.array([1], pa.decimal256(60, 0))}), "t.bfo")
    with pytest.raises(duckdb.Error, match='column "huge"'):
        db.execute("FROM 't.bfo'")


def test_columns_of_one_name_are_told_apart(db):
    bifolio.write(pa.table([[1, 2], [3, 4], [5, 6]], ["a", "a", "A"]), "t.bfo")
    assert rows(db, "FROM 't.bfo' AS t(x, y, z) SELECT z, x WHERE y = 4") == [(6, 2)]


@pytest.mark.parametrize(
    "condition",
    [
        "id BETWEEN 19000 AND 19010",
        "id IN (19000, 19002) OR id > 19998",
        "big < 18446744073709531620",
        "price >= 199.9",
        "view = 'w199' AND id % 2 = 0",
        "kind LIKE 'w199%'",
        "day = DATE '2024-04-12'",
        "oslo > TIMESTAMPTZ '2024-04-12 20:00:00+00'",
        "NOT (naive < TIMESTAMP '2024-04-12 20:00:00')",
        '"user".AGE = 99',
    ],
)
def test_what_a_query_rules_out_is_not_read(db, path, condition):
    """The first rows of `noise` are damaged, so only a query that skips them can succeed."""
    bifolio.write(awkward.TABLE, path)
    content = bytearray(path.read_bytes())
    content[content.index(awkward.TABLE["noise"][0].as_py())] ^= 1
    path.write_bytes(content)
    copy_of(db, awkward.TABLE)
    query = f"SELECT id, noise FROM {{}} WHERE {condition}"
    assert rows(db, query.format("test.bfo")) == rows(db, query.format("t")) != []
    assert rows(db, "SELECT count(word) FROM test.bfo") == rows(db, "SELECT count(word) FROM t")
    with pytest.raises(duckdb.IOException, match=r"noise.*checksum"):
        rows(db, "SELECT max(noise) FROM test.bfo")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT (FROM {0} SELECT sum(id) WHERE id < 10), (FROM {0} SELECT sum(id) WHERE id < 20)",
        "FROM {0} SELECT sum(id) WHERE n = 1 UNION ALL FROM {0} SELECT sum(id) WHERE n = 2",
        "WITH c AS (FROM {0} WHERE id < 50) FROM c a, c b SELECT count(*) WHERE a.id = b.id + 45",
        "WITH c AS NOT MATERIALIZED (FROM {0}) FROM c a JOIN c b USING (word) SELECT count(*) "
        "WHERE a.id = 1 AND b.id > 90",
        "FROM {0} SELECT id WHERE id < 900 QUALIFY count(*) OVER (PARTITION BY word) = 90",
        "FROM {0} a SELECT id WHERE id < 9 AND EXISTS (FROM {0} b WHERE b.id = a.id + 9 AND n = 1)",
        "FROM {0} SELECT count(*)",
        "FROM {0} SELECT id, word LIMIT 3 OFFSET 15000",
    ],
)
def test_scans_that_the_optimizer_copies_or_compares_keep_their_own_filters(db, query):
    copy_of(db, awkward.TABLE)
    bifolio.write(awkward.TABLE, "t.bfo")
    assert sorted(rows(db, query.format("'t.bfo'"))) == sorted(rows(db, query.format("t")))


def test_a_prepared_statement_takes_new_parameters(db, file):
    db.execute("PREPARE lookup AS SELECT id FROM 'test.bfo' WHERE id = $1")
    assert [rows(db, f"EXECUTE lookup({id})") for id in (7, 4000)] == [[(7,)], [(4000,)]]


def test_rows_keep_their_order_and_the_planner_knows_their_number(db):
    bifolio.write_dataset(pa.table({"id": range(123_456)}), "shards", file_rows=50_000)
    db.execute("CREATE TABLE copied AS FROM 'shards/*.bfo'")
    for source in ["copied", "'shards/*.bfo'"]:
        assert db.sql(f"FROM {source}").to_arrow_table()["id"].to_pylist() == list(range(123_456))
    assert "123,456" in rows(db, "EXPLAIN FROM 'shards/*.bfo'")[0][1]


def test_lists_folders_and_home_are_understood(db, tmp_path):
    sales = pa.table({"year": [2023, 2024, 2024], "total": [5, 7, 9]})
    bifolio.write_dataset(sales, "sales", partition_by=["year"])
    bifolio.write(pa.table({"total": [1], "note": ["late"]}), "it's.bfo")
    bifolio.write(sales.slice(0, 0), "empty.bfo")
    assert rows(db, "FROM read_bifolio('sales') SELECT total WHERE year = 2024") == [(7,), (9,)]
    both = rows(db, "FROM read_bifolio(?) SELECT sum(total), max(note)", ["sales", "it's.bfo"])
    assert both == [(22, "late")]
    db.execute("SET home_directory = ?", [str(tmp_path)])
    assert rows(db, "SELECT count(empty.total) FROM '~/empty.bfo'") == [(0,)]


def test_a_table_has_its_files_and_its_log(db):
    copy_of(db, awkward.TABLE)
    with awkward.write_store("store") as store:
        table = "read_bifolio('store', table_name := 't')"
        assert as_text(db, table) == as_text(db, "t")
        query = "SELECT id, view FROM {} WHERE id BETWEEN 17998 AND 18001 OR word = 'w001'"
        assert rows(db, query.format(table)) == rows(db, query.format("t"))
        version = store.commit([store.stage("other", pa.table({"id": [1]}))])
        store.commit([store.stage("other", pa.table({"id": [2]}))])
    earlier = "FROM read_bifolio('store', table_name := 'other', version := ?)"
    assert rows(db, earlier, version) == [(1,)]


def test_a_filter_chooses_among_required_partitions(db):
    with bifolio.Store("store") as store:
        store.create_table("t", partition_by=["kind"], required=["kind"])
        store.append("t", pa.table({"kind": [1, 2] * 5000, "id": range(10_000)}))
    query = "SELECT max(id) FROM read_bifolio('store', table_name := 't')"
    assert rows(db, f"{query} WHERE kind = 1") == [(9998,)]
    with pytest.raises(duckdb.InvalidInputException, match="kind"):
        rows(db, query)


def test_a_bucket_is_read_with_storage_options(db, bucket):
    options = {key: str(value).lower() for key, value in bucket.options.items()}
    query = "FROM read_bifolio('s3://bucket/t.bfo', storage_options := map(?, ?)) SELECT sum(id)"
    assert rows(db, query, list(options), list(options.values())) == [(sum(range(5000)),)]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("FROM 'absent.bfo'", "absent.bfo"),
        ("FROM read_bifolio(NULL)", "needs a path"),
        ("FROM read_bifolio(7)", "needs a path"),
        ("FROM read_bifolio([])", "needs a path"),
        ("FROM read_bifolio(['test.bfo', NULL])", "needs a path"),
        ("FROM read_bifolio('test.bfo', version := 1)", "give table_name too"),
        ("FROM read_bifolio('store', table_name := 't', version := -1)", "negative"),
        ("FROM read_bifolio('absent', table_name := 't')", "there is no store"),
        ("FROM read_bifolio(['a', 'b'], table_name := 't')", "give one path"),
        ("FROM read_bifolio('test.bfo', storage_options := MAP {'a': 'b'})", "are for URLs"),
        ("COPY (SELECT 1) TO 'x.bfo' (PROFILE 'tiny')", "balanced or compact"),
        ("COPY (SELECT 1) TO 'x.bfo' (CODEC 'zstd')", "(?i)option codec"),
        ("COPY (SELECT 1) TO 'x.bfo' (INDEX 'absent')", "absent"),
        ("COPY (FROM range(99999) SELECT if(range < 90000, 1, error('no'))) TO 'x.bfo'", "no"),
    ],
)
def test_a_wrong_statement_names_its_cause_and_leaves_nothing(db, file, path, statement, message):
    with pytest.raises(duckdb.Error, match=message):
        db.execute(statement)
    assert list(path.parent.iterdir()) == [path]
    assert rows(db, "SELECT count(*) FROM 'test.bfo'") == [(5000,)]


@pytest.mark.parametrize(
    "setting", ["enable_external_access = false", "disabled_filesystems = 'LocalFileSystem'"]
)
def test_duckdbs_limits_on_access_hold(db, file, setting):
    db.execute("PREPARE reading AS FROM 'test.bfo'")
    db.execute("PREPARE writing AS COPY (SELECT 1) TO 'x.bfo'")
    db.execute(f"SET {setting}")
    by_url = f"FROM 'file://{os.path.abspath('test.bfo')}'"
    direct = ["FROM read_bifolio('test.bfo')", "COPY (SELECT 1) TO 'x.bfo'", by_url]
    for statement in [*direct, "EXECUTE reading", "EXECUTE writing"]:
        with pytest.raises(duckdb.PermissionException):
            db.execute(statement)


def test_an_edited_table_and_its_tag_are_read(db):
    with bifolio.Store("edited") as store:
        store.create_table("t", partition_by=["day"], required=["day"])
        store.append("t", pa.table({"day": [1, 1, 1, 2], "id": [1, 2, 3, 4]}))
        store.tag("t", "v1")
        store.add_columns("t", lambda batch: {"again": batch["id"]}, reads=["id"])
        store.delete("t", "day = 1 AND id = 2")
    query = "SELECT {} FROM read_bifolio('edited', table_name := 't'{}) WHERE day IN (1, NULL)"
    assert rows(db, query.format("again", "")) == [(1,), (3,)]
    assert rows(db, query.format("id", ", tag := 'v1'")) == [(1,), (2,), (3,)]


def test_the_extension_of_a_name_may_be_in_capitals(db):
    db.execute("COPY (SELECT 1) TO 'X.BFO' (COMPATIBILITY 1)")
    assert rows(db, "FROM 'X.BFO'") == [(1,)]


def test_copy_writes_what_duckdb_exports(db):
    copy_of(db, make_table(0, ROWS).drop_columns(["float32", "float64"]))
    db.execute("COPY t TO 't.bfo'")
    assert bifolio.open("t.bfo").read().equals(db.sql("FROM t").to_arrow_table())


def test_copy_keeps_the_order_and_takes_options(db, path):
    db.execute("CREATE TABLE t AS FROM range(400000) SELECT range AS id, 'k' || range % 9 AS kind")
    db.execute("COPY t TO 'ours' (FORMAT bifolio, PROFILE 'compact', INDEX ('id', 'kind'))")
    bifolio.write(db.sql("FROM t"), path, profile="compact", index=["id", "kind"])
    assert path.with_name("ours").read_bytes() == path.read_bytes()
    db.execute("COPY (FROM t WHERE id < 0) TO 'test.bfo'")
    assert bifolio.open(path).read().shape == (0, 2)
    db.execute("COPY (FROM t LIMIT 20) TO 'parts' (FORMAT bifolio, PARTITION_BY kind)")
    assert bifolio.dataset("parts").read(["id"], "kind = 'k1'")["id"].to_pylist() == [1, 10, 19]


def test_load_says_what_is_missing(extension, tmp_path):
    with duckdb.connect(config=SETTINGS) as connection:
        with pytest.raises(bifolio.InvalidInputError, match="allow_unsigned_extensions"):
            bifolio.duckdb.load(connection, path=extension)
        with pytest.raises(bifolio.NotFoundError, match="scripts/build-duckdb"):
            bifolio.duckdb.load(connection, path=tmp_path / "absent")
