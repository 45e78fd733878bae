import os

import pyarrow as pa
import pytest

import bifolio


def test_file_writer_streams_and_commits_on_exit(table, path):
    with bifolio.FileWriter(path, table.schema) as writer:
        writer.write(table.slice(0, 10))
        for batch in table.slice(10).to_batches(999):
            writer.write(batch)
        assert not path.exists()
    assert bifolio.open(path).read() == table
    with pytest.raises(bifolio.Error, match="closed"):
        writer.write(table)


def test_writes_anything_with_a_c_stream(table, path):
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return table.__arrow_c_stream__(requested_schema)

    bifolio.write(Stream(), path)
    assert bifolio.open(path).read() == table
    with pytest.raises(bifolio.InvalidInputError, match="dict"):
        bifolio.write({"a": [1]}, path)


def test_a_failing_source_keeps_its_exception_and_the_older_file(file, table, path):
    def batches():
        yield from table.slice(0, 5).to_batches()
        raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        bifolio.write(pa.RecordBatchReader.from_batches(table.schema, batches()), path)
    assert bifolio.open(path).read() == table
    assert list(path.parent.iterdir()) == [path]


def test_what_could_not_be_read_back_is_refused(path):
    not_text = pa.array([b"\xff"]).view(pa.string())
    stray_key = pa.DictionaryArray.from_arrays([5], ["a"], safe=False)
    for column, cause in [(not_text, "UTF-8"), (stray_key, "outside its dictionary")]:
        with pytest.raises(bifolio.InvalidInputError, match=cause):
            bifolio.write(pa.table({"x": column}), path)
    assert not path.exists()


def test_another_schema_is_refused(table, path):
    with (
        pytest.raises(bifolio.InvalidInputError, match="another schema"),
        bifolio.FileWriter(path, table.schema) as writer,
    ):
        writer.write(table.select([0]))
    assert not path.exists()


def test_overrides_apply_to_their_columns(file, table, path):
    chosen = path.stat().st_size
    bifolio.write(table, path, encodings={"id": "plain"}, chunk_bytes={"id": 400})
    assert path.stat().st_size > chosen + 8 * 4900
    file = bifolio.open(path)
    file.take([0], ["id"])
    before = file.io_stats().bytes
    assert file.take([4000], ["id"]).to_pylist() == [{"id": 4000}]
    assert file.io_stats().bytes - before < 500
    with pytest.raises(
        bifolio.InvalidInputError, match=r"no encoding(?!.*(mapped|residual|entries)).*alp.*fsst"
    ):
        bifolio.write(table, path, encodings={"id": "gzip"})


def test_s3(table, s3):
    bifolio.write(table, "s3://bifolio/python.bfo", storage_options=s3)
    file = bifolio.open("s3://bifolio/python.bfo", storage_options=s3)
    assert file.read() == table
    assert file.io_stats().requests == 1
    with pytest.raises(FileNotFoundError):
        bifolio.open("s3://bifolio/gone.bfo", storage_options=s3)


def test_rows_from_a_source_that_failed_halfway_are_never_committed(table, path):
    def batches():
        yield from table.to_batches()
        raise ZeroDivisionError

    writer = bifolio.FileWriter(path, table.schema)
    with pytest.raises(ZeroDivisionError):
        writer.write(pa.RecordBatchReader.from_batches(table.schema, batches()))
    with pytest.raises(bifolio.Error, match="closed"):
        writer.close()
    assert not path.exists()


def test_a_forked_child_leaves_its_parents_unfinished_file_alone(table, path):
    writers = [bifolio.FileWriter(path, table.schema)]
    writers[0].write(table)
    if (child := os.fork()) == 0:
        writers.clear()
        os._exit(0)
    os.waitpid(child, 0)
    writers[0].close()
    assert bifolio.open(path).read() == table


def related_columns():
    first = [number * 7919 % 1_000_003 * 31 % 999_983 for number in range(20_000)]
    return pa.table({"first": first, "second": [number + 1 for number in first]})


def test_the_first_release_is_written_for_on_request(path):
    table = related_columns()
    bifolio.write(table, path)
    latest = path.stat().st_size
    bifolio.write(table, path, compatibility="1")
    assert path.stat().st_size > 1.5 * latest
    assert bifolio.open(path).read() == table
    with pytest.raises(bifolio.InvalidInputError, match="zero"):
        bifolio.write(table, path, compatibility="zero")


def test_a_store_writes_for_the_first_release_on_request(tmp_path):
    def stored_bytes(name, **options):
        with bifolio.Store(tmp_path / name, **options) as store:
            store.append("t", related_columns())
        return sum(file.stat().st_size for file in (tmp_path / name).rglob("*.bfo"))

    assert stored_bytes("first", compatibility="1") > 1.5 * stored_bytes("latest")
