"""Ray Data's reads and writes, on a local cluster. scripts/test-ray installs Ray and runs them."""

from decimal import Decimal

import pyarrow as pa
import pytest
from awkward import ROWS, TABLE

import bifolio

ray = pytest.importorskip("ray", reason="needs scripts/test-ray")
from ray.data.checkpoint import CheckpointConfig  # noqa: E402

from bifolio.ray import FolderSink, Source, TableSink  # noqa: E402


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    if ray._private.ray_constants.ENABLE_RAY_CLUSTER:
        pytest.skip("needs scripts/test-ray, which keeps Ray on loopback")
    # Without this file, Ray calls the clouds' metadata servers, even with statistics off.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        ray.init(address="local", num_cpus=2, include_dashboard=False, object_store_memory=1 << 28)
    ray.data.DataContext.get_current().execution_options.preserve_order = True
    yield
    ray.shutdown()


def read(data, blocks=4, **query):
    return ray.data.read_datasource(Source(data, **query), override_num_blocks=blocks)


def collect(rows):
    """For a task without rows, Ray adds a block without columns."""
    return pa.concat_tables(block for block in ray.get(rows.to_arrow_refs()) if block.num_rows)


def ids(data):
    return sorted(data.read(["id"])["id"].to_pylist())


@pytest.fixture(params=["dataset", "table"])
def data(request, awkward_folder):
    if request.param == "dataset":
        return bifolio.dataset(awkward_folder / "t.bfo")
    return bifolio.Store(awkward_folder / "store", read_only=True).table("t")


def test_tasks_read_each_row_once(data):
    assert len(Source(data).get_read_tasks(4)) == 4
    rows = read(data)
    assert rows.count() == ROWS
    found = collect(rows)
    assert found.column_names == TABLE.column_names
    for name in ["id", "view", "kind", "user", "tags", "noise", "nanos"]:
        assert found[name].to_pylist() == TABLE[name].to_pylist()
    assert [row["id"] for row in rows.select_columns(["id"]).limit(3).take_all()] == [0, 1, 2]


def test_columns_and_a_filter_are_applied(data):
    rows = read(data, columns=["view"], filter="id IN (1, 19999)")
    assert rows.count() == 2
    assert collect(rows).to_pydict() == {"view": ["w000", "w199"]}
    assert read(data, filter="id < 0").take_all() == []
    assert collect(read(data.select(["n", "id"]))).column_names == ["n", "id"]


def test_folders_that_a_filter_rules_out_get_no_task(tmp_path):
    bifolio.write_dataset(
        pa.table({"year": [1, 2, 3], "id": [4, 5, 6]}), tmp_path, partition_by=["year"]
    )
    source = Source(bifolio.dataset(tmp_path), filter="year = 2")
    assert len(source.get_read_tasks(3)) == 1
    assert ray.data.read_datasource(source).take_all() == [{"year": 2, "id": 5}]


def test_wrong_arguments_fail_before_any_task(data, file):
    with pytest.raises(bifolio.InvalidInputError, match="height"):
        Source(data, columns=["height"])
    with pytest.raises(bifolio.InvalidTypeError, match="not a File"):
        Source(file)


def failing_once(sink, folder):
    """Each task fails after its first write, and Ray runs it again."""

    class Failing(type(sink)):
        def write(self, blocks, ctx):
            result = super().write(blocks, ctx)
            if not (tried := folder / f"tried-{ctx.task_idx}").exists():
                tried.touch()
                raise RuntimeError("the worker is lost")
            return result

    sink.__class__ = Failing
    return sink


def test_retried_tasks_add_no_duplicates(tmp_path):
    rows = ray.data.range(1000, override_num_blocks=3)
    for sink in [FolderSink(tmp_path / "shards", index=["id"]), TableSink(tmp_path / "store", "t")]:
        tries = tmp_path / type(sink).__name__
        tries.mkdir()
        rows.write_datasink(failing_once(sink, tries), ray_remote_args={"retry_exceptions": True})
        assert len(list(tries.iterdir())) > 1
    assert ids(bifolio.dataset(tmp_path / "shards")) == list(range(1000))
    assert ids(bifolio.Store(tmp_path / "store").table("t")) == list(range(1000))


def test_a_sink_can_be_used_again(tmp_path):
    rows = ray.data.from_items([{"id": 1, "note": None}, {"id": 2, "note": "late"}])
    folder, table = FolderSink(tmp_path / "shards"), TableSink(tmp_path / "store", "t", token="x")
    for sink in [folder, folder, table, table]:
        rows.write_datasink(sink)
    rows.filter(lambda row: False).write_datasink(TableSink(tmp_path / "store", "t"))
    assert ids(bifolio.dataset(tmp_path / "shards")) == [1, 1, 2, 2]
    stored = bifolio.Store(tmp_path / "store").table("t").read().sort_by("id")
    assert stored.to_pydict() == {"id": [1, 2], "note": [None, "late"]}


def test_a_job_that_fails_adds_nothing_to_a_table(tmp_path):
    def check(row):
        if row["id"] == 999:
            raise ValueError("a bad row")
        return row

    with pytest.raises(Exception, match="a bad row"):
        rows = ray.data.range(1000, override_num_blocks=4).map(check)
        rows.write_datasink(TableSink(tmp_path, "t"))
    assert bifolio.Store(tmp_path).tables() == []


@pytest.mark.parametrize("values", [[Decimal("12345678901234567890.12"), 1.5], ["text", b"bytes"]])
def test_blocks_whose_values_would_change_are_refused(tmp_path, values):
    blocks = [pa.table({"x": [value]}) for value in values]
    with pytest.raises(bifolio.InvalidInputError, match="'x' has both"):
        TableSink(tmp_path, "t").write(blocks, None)


def test_a_folder_may_be_a_file_url(tmp_path):
    ray.data.range(3).write_datasink(FolderSink((tmp_path / "a b").as_uri()))
    assert ids(bifolio.dataset(tmp_path / "a b")) == [0, 1, 2]


def test_checkpoints_are_refused_for_a_table(tmp_path):
    rows = ray.data.range(3)
    rows.context.checkpoint_config = CheckpointConfig("id", str(tmp_path / "checkpoints"))
    with pytest.raises(Exception, match="unset checkpoint_config"):
        rows.write_datasink(TableSink(tmp_path / "store", "t"))
