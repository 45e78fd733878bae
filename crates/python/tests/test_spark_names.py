"""Names are matched as Spark matches them."""

import pyarrow as pa
import pytest
from pyspark.sql.datasource import EqualTo
from pyspark.sql.pandas.types import from_arrow_schema
from test_spark_plans import data_source, tasks

import bifolio
import bifolio.spark

UPPER = {"ID": 1, "User": {"Age": 7, "Pets": [{"Kind": "cat"}]}}
LOWER = {"id": 2, "user": {"age": 8, "pets": [{"kind": "dog"}]}}
UPPER_AS_LOWER = {"id": 1, "user": {"age": 7, "pets": [{"kind": "cat"}]}}
LOWER_AS_UPPER = {"ID": 2, "User": {"Age": 8, "Pets": [{"Kind": "dog"}]}}


def schema_of(row):
    return from_arrow_schema(pa.Table.from_pylist([row]).schema)


def write_files(folder, *rows):
    for number, row in enumerate(rows):
        bifolio.write(pa.Table.from_pylist([row]), folder / f"{number}.bfo")


def save(folder, row, overwrite=False, **options):
    writer = data_source(folder, table="t", **options).writer(schema_of(row), overwrite)
    writer.commit([writer.write(iter([pa.RecordBatch.from_pylist([row])]))])
    return bifolio.Store(folder).table("t").read().to_pylist()


def test_files_are_merged_and_read_in_any_case(tmp_path):
    write_files(tmp_path, UPPER, LOWER)
    assert tasks(data_source(tmp_path)) == [[UPPER, LOWER_AS_UPPER]]
    assert tasks(data_source(tmp_path), schema_of(LOWER)) == [[UPPER_AS_LOWER, LOWER]]
    assert tasks(data_source(tmp_path, columns="Id")) == [[{"Id": 1}, {"Id": 2}]]


def test_fields_are_found_in_maps_and_in_every_kind_of_list(path):
    item = pa.struct({"X": pa.int32()})
    stored = {
        "Map": pa.array([[("k", {"X": 1})]], pa.map_(pa.string(), item)),
        "Views": pa.array([[{"X": 2}]], pa.large_list_view(item)),
        "Fixed": pa.array([[{"X": 3}]], pa.list_(item, 1)),
    }
    bifolio.write(pa.table(stored), path)
    item = pa.struct({"x": pa.int64()})
    wanted = {"map": pa.map_(pa.string(), item), "views": pa.list_(item), "fixed": pa.list_(item)}
    ((row,),) = tasks(data_source(path), from_arrow_schema(pa.schema(wanted)))
    assert row == {"map": [("k", {"x": 1})], "views": [{"x": 2}], "fixed": [{"x": 3}]}


def test_filters_name_columns_in_any_case(tmp_path):
    write_files(tmp_path, UPPER, LOWER)
    assert tasks(data_source(tmp_path, filter="USER.AGE = 8 AND iD > 0")) == [[LOWER_AS_UPPER]]
    pushing = data_source(tmp_path, pushdown="true")
    assert tasks(pushing, schema_of(LOWER), [EqualTo(("user", "age"), 7)]) == [[UPPER_AS_LOWER]]


def test_names_are_exact_in_a_case_sensitive_session(tmp_path):
    write_files(tmp_path, {"ID": 1}, {"id": 2})
    source = bifolio.spark._CaseSensitiveDataSource({"path": str(tmp_path)})
    assert tasks(source, schema_of({"Id": 0})) == [[{"Id": None}] * 2]
    assert tasks(source) == [[{"ID": 1, "id": None}, {"ID": None, "id": 2}]]


@pytest.mark.parametrize(
    ("options", "wanted"),
    [
        ({"columns": "ab"}, None),
        ({"columns": "Ab"}, None),
        ({"filter": "ab = 1"}, None),
        ({}, {"ab": 0}),
        ({}, {"s": {"x": 0}}),
    ],
)
def test_a_name_that_matches_two_is_refused(tmp_path, options, wanted):
    twins = {"ab": 1, "AB": 2, "s": {"x": 3, "X": 4}}
    write_files(tmp_path, twins)
    assert tasks(data_source(tmp_path)) == [[twins]]
    with pytest.raises(bifolio.InvalidInputError, match="ambiguous"):
        tasks(data_source(tmp_path, **options), wanted and schema_of(wanted))


def test_writes_go_to_the_tables_own_columns_and_partitions(tmp_path):
    bifolio.Store(tmp_path).create_table("t", ["ID"])
    assert save(tmp_path, {"id": 1, "User": UPPER["User"]}) == [UPPER]
    assert save(tmp_path, LOWER) == [UPPER, LOWER_AS_UPPER]
    assert save(tmp_path, LOWER, True, partitions='{"id": [1, 2]}') == [LOWER_AS_UPPER]
    chosen = data_source(tmp_path, table="t", partitions='{"Id": 2}', filter="id = 2")
    assert tasks(chosen) == [[LOWER_AS_UPPER]]
    with pytest.raises(bifolio.InvalidInputError, match="ambiguous"):
        save(tmp_path, {"ID": 3, "new": 1, "NEW": 2})


def test_a_session_decides(spark, tmp_path):
    def read(**given):
        reader = spark.read.format("bifolio")
        return [row.asDict() for row in reader.load(str(tmp_path), **given).collect()]

    write_files(tmp_path, {"ID": 1}, {"id": 2})
    assert read(schema="Id long") == [{"Id": 1}, {"Id": 2}]
    spark.conf.set("spark.sql.caseSensitive", "true")
    try:
        assert read(schema="id long") == [{"id": None}, {"id": 2}]
        assert read() == [{"ID": 1}, {"ID": 2}]
        bifolio.spark.register(spark)
        assert read() == [{"ID": 1, "id": None}, {"ID": None, "id": 2}]
    finally:
        spark.conf.unset("spark.sql.caseSensitive")
        bifolio.spark.register(spark)
