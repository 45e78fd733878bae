"""The store, from Python and across real processes."""

import os
import pickle
import random
import re
import shutil
import subprocess
import sys
import time

import pyarrow as pa
import pytest

import bifolio


def ids(start, stop):
    return pa.table({"id": pa.array(range(start, stop), pa.int64())})


def test_a_table_reads_as_the_union_of_what_was_appended(tmp_path, table):
    with bifolio.Store(tmp_path) as store:
        store.append("t", table)
        receipt = store.submit("t", pa.record_batch({"id": [5000], "score": [0.5]}))
        receipt.wait()
        assert store.stats().active.rows == 5001
        with pytest.raises(bifolio.InvalidInputError, match='column "name" is Utf8'):
            store.append("t", pa.table({"name": [1]}))

    snapshot = bifolio.Store(tmp_path, read_only=True, mmap=True).table("t")
    assert snapshot.schema.names == [*table.schema.names, "score"]
    assert snapshot.schema.metadata == table.schema.metadata
    assert (snapshot.num_rows, snapshot.num_files) == (5001, 2)
    assert snapshot.read(table.schema.names, "score IS NULL") == table
    assert snapshot.read(["id", "user.age"], [("id", ">", 4998)]).sort_by("id").to_pydict() == {
        "id": [4999, 5000],
        "user": [{"age": 49}, None],
    }
    assert [len(batch) for batch in snapshot.scan(batch_size=2000)] == [2000, 2000, 1001]


def test_the_values_of_maps_widen(tmp_path):
    with bifolio.Store(tmp_path) as store:
        for value, kind in [(None, pa.null()), (1, pa.int8()), (2**40, pa.int64())]:
            maps = pa.array([[("a", value)]], pa.map_(pa.string(), kind))
            store.append("t", pa.table({"m": maps}))
        assert store.table("t").read()["m"].to_pylist() == [[("a", n)] for n in (None, 1, 2**40)]


def test_a_source_that_raises_adds_nothing_and_its_exception_comes_through(tmp_path):
    def batches():
        yield from ids(0, 5).to_batches()
        raise KeyError("the source broke")

    with bifolio.Store(tmp_path) as store:
        for add in (store.append, store.stage):
            with pytest.raises(KeyError):
                add("t", pa.RecordBatchReader.from_batches(ids(0, 0).schema, batches()))
        assert store.tables() == []


def test_text_that_is_not_utf8_is_refused_alone(tmp_path):
    good = pa.table({"text": ["a"]})
    bad = pa.table({"text": pa.array([b"\xff"]).view(pa.string())})
    with bifolio.Store(tmp_path) as store:
        receipts = [store.submit("t", rows) for rows in (good, good, bad, good)]
        with pytest.raises(bifolio.InvalidInputError, match="UTF-8"):
            receipts[2].wait()
    assert store.table("t").num_rows == 3


def test_bulk_writes_upkeep_and_their_errors(tmp_path):
    store, other = bifolio.Store(tmp_path), bifolio.Store(tmp_path)
    for _ in range(2):
        version = store.commit([other.stage("t", ids(n, n + 1)) for n in range(3)], token="job")
    assert store.compact("t") == bifolio.Compaction(merged=3, written=1)
    assert [commit.version for commit in store.history()] == [1, version, version + 1]
    old = store.table("t", version)
    assert old.read() == ids(0, 3)
    assert store.vacuum(retain=0).objects > 3 and store.verify() == []
    with pytest.raises(bifolio.VacuumedError):
        old.read()

    store.append("t", ids(3, 4))
    other.append("t", ids(4, 5))
    with pytest.raises(bifolio.FencedError):
        store.append("t", ids(9, 10))
    assert store.table("t").read() == ids(0, 5)
    with pytest.raises(bifolio.NotFoundError):
        bifolio.Store(tmp_path / "typo", read_only=True)
    with pytest.raises(bifolio.InvalidInputError, match="flush_after"):
        bifolio.Store(tmp_path, flush_after=-1)


# Appends of three rows, in two schemas, with several in flight, while it flushes and tidies up.
INGESTER = """
import collections, itertools, sys, threading, pyarrow, bifolio
store, flying = bifolio.Store(sys.argv[1], flush_after=0.01), collections.deque()
def tidy():
    while True:
        try:
            store.compact("t"), store.vacuum(retain=0.02)
        except bifolio.VacuumedError:
            pass
for number in itertools.count(int(sys.argv[2])):
    rows = {"id": [number] * 3, **({"odd": [True] * 3} if number % 2 else {})}
    flying.append((number, store.submit("t", pyarrow.table(rows))))
    if len(flying) > 3:
        done, receipt = flying.popleft()
        receipt.wait()
        if done == int(sys.argv[2]):
            threading.Thread(target=tidy).start()
        sys.stdout.write(f"{done}\\n")
        sys.stdout.flush()
"""


def test_killing_the_writer_loses_and_doubles_nothing(tmp_path):
    rng, settled = random.Random(0), set()
    for turn in range(int(os.environ.get("BIFOLIO_KILLS", 10))):
        command = [sys.executable, "-c", INGESTER, tmp_path, str(turn * 10**6)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
            settled.add(int(writer.stdout.readline()))
            time.sleep(rng.random() / 5)
            assert writer.poll() is None
            writer.kill()
            settled.update(map(int, writer.stdout))
        store = bifolio.Store(tmp_path, read_only=True)
        counts = store.table("t").read(["id"])["id"].value_counts()
        assert set(counts.field("counts").to_pylist()) == {3}
        seen = set(counts.field("values").to_pylist())
        assert settled <= seen
        settled = seen
    assert store.verify() == [] and store.table("t").num_files > 0


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_data_and_folders_are_synced_before_an_append_returns(tmp_path):
    script = """if True:
        import os, sys, pyarrow, bifolio
        store = bifolio.Store(sys.argv[1])
        store.append("t", pyarrow.table({"id": [1]}))
        os.mkdir(sys.argv[1] + "/returned")
        store.close()
    """
    root, trace = tmp_path.resolve() / "store", tmp_path / "trace"
    calls = "trace=fsync,/^(mkdir|rename|link|unlink)"
    command = ["strace", "-f", "-y", "-e", calls, "-o", trace, sys.executable, "-B", "-c", script]
    subprocess.run([*command, root], check=True)
    text = trace.read_text().replace(str(root.parent), "")

    def created(folder, name):
        """Synced under a temporary name, then named, and then its folder is synced."""
        temporary = rf"/store/{folder}/\.bifolio-\w+\.tmp"
        named = rf'{temporary}", [^\n]*"/store/{folder}/{name}'
        return rf"fsync\(\d+<{temporary}>.*?{named}.*?fsync\(\d+</store/{folder}>"

    steps = [
        r'mkdir\w*\([^\n]*"/store/log".*?fsync\(\d+</store>.*?fsync\(\d+<>',
        created("manifest", "0+2"),
        created("log", "0+1"),
        "/store/returned",
        created("data", r"[-\w]+\.bfo"),
        created("manifest", "0+3"),
        r'unlink\w*\([^\n]*"/store/log/0+1"',
    ]
    for step in steps:
        found = re.search(step, text, re.DOTALL)
        assert found, f"{step} is not in {text}"
        text = text[found.end() :]


def test_verify_names_the_table_that_lacks_a_file(tmp_path):
    store = bifolio.Store(tmp_path)
    store.replace_staged("t", [store.stage("t", ids(0, 3))], {})
    (file,) = tmp_path.glob("data/*.bfo")
    file.unlink()
    (problem,) = store.verify()
    assert problem.table == "t" and file.name in problem.message


def test_a_row_over_the_read_limit_is_refused_unless_that_is_raised(tmp_path):
    rows = pa.table({"blob": [bytes(2000)]})
    with bifolio.Store(tmp_path, max_value_bytes=1000) as strict:
        with pytest.raises(bifolio.LimitError, match="max_value_bytes"):
            strict.append("t", rows)
        with bifolio.Store(tmp_path, max_value_bytes=3000) as lenient:
            lenient.append("t", rows)
            assert lenient.table("t").read() == rows
        with pytest.raises(bifolio.LimitError, match="max_value_bytes"):
            pickle.loads(pickle.dumps(strict.table("t"))).read()


def test_vacuum_frees_space_where_no_byte_can_be_written(tmp_path):
    store = bifolio.Store(tmp_path)
    for start in range(3):
        store.commit([store.stage("t", ids(start, start + 1))])
    store.compact("t")
    program = """if True:
        import resource, sys, bifolio
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))
        bifolio.Store(sys.argv[1]).vacuum(0)"""
    subprocess.run([sys.executable, "-B", "-c", program, tmp_path], check=True)
    assert len(list(tmp_path.glob("data/*"))) == 1
    assert store.table("t").read() == ids(0, 3)
    assert store.verify() == []


def test_entries_that_each_row_gets_a_copy_of_come_a_few_rows_at_a_time(tmp_path):
    long = "a" * 10**6
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"x": ["short"]}))
        store.append("t", pa.table({"x": pa.DictionaryArray.from_arrays([0] * 100, [long])}))
        batches = list(store.table("t").scan())
    assert max(batch.nbytes for batch in batches) < 20 << 20
    assert pa.Table.from_batches(batches)["x"].to_pylist() == ["short"] + [long] * 100


def test_a_dictionary_that_stays_one_is_not_cut_by_the_size_of_its_entries(tmp_path):
    keys = pa.DictionaryArray.from_arrays([0] * 10_000, ["a" * 10**6])
    with bifolio.Store(tmp_path) as store:
        store.append("t", pa.table({"x": keys}))
        store.append("t", pa.table({"x": keys[:1], "y": [1]}))
        assert next(iter(store.table("t").scan())).num_rows >= 10_000


def test_a_streaming_writer_notices_the_categories_of_a_replace_by_another(tmp_path):
    def sizes(*order):
        return pa.table({"size": pa.DictionaryArray.from_arrays([0, 1], order, ordered=True)})

    with bifolio.Store(tmp_path) as writer:
        for _ in range(2):
            writer.append("t", sizes("s", "m"))
        bifolio.Store(tmp_path).replace("t", sizes("m", "s"), {})
        with pytest.raises(bifolio.InvalidInputError, match="order"):
            writer.append("t", sizes("s", "m"))
