"""Batches for training. The cases with torch run where it is installed: scripts/test-training."""

import itertools
import json
import multiprocessing
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import bifolio

ROWS = 1003


@pytest.fixture
def data(tmp_path):
    bifolio.write_dataset(pa.table({"id": range(ROWS)}), tmp_path, file_rows=100)
    return bifolio.dataset(tmp_path)


def in_turns(loader, workers):
    """The batches in the order of a DataLoader, which asks a copy in each worker in turn."""
    copies = [pickle.loads(pickle.dumps(loader)) for _ in range(workers)]
    passes = []
    for number, copy in enumerate(copies):
        info = SimpleNamespace(id=number, num_workers=workers)
        module = SimpleNamespace(get_worker_info=lambda info=info: info)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(sys.modules, "torch.utils.data", module)
            passes.append(iter(copy))
    return filter(None, itertools.chain.from_iterable(itertools.zip_longest(*passes)))


@pytest.fixture(params=["copies", "torch"])
def with_workers(request):
    if request.param == "copies":
        return in_turns
    torch_data = pytest.importorskip("torch.utils.data")
    return lambda loader, workers: torch_data.DataLoader(loader, None, num_workers=workers)


def ids(batches):
    return [batch["id"].tolist() for batch in batches]


def flat(batches):
    return list(itertools.chain.from_iterable(ids(batches)))


@pytest.mark.parametrize("block_rows", [1, 4])
@pytest.mark.parametrize(("ranks", "workers"), [(1, 1), (3, 2), (2, 3)])
def test_each_row_comes_once_over_ranks_and_workers(data, with_workers, ranks, workers, block_rows):
    seen = []
    for rank in range(ranks):
        loader = data.loader(
            16, shuffle=True, seed=5, rank=rank, world_size=ranks, block_rows=block_rows
        )
        batches = list(with_workers(loader, workers))
        assert len(batches) == len(loader)
        seen += flat(batches)
    assert seen != sorted(seen) == list(range(ROWS))


@pytest.mark.parametrize("block_rows", [1, 4])
@pytest.mark.parametrize("done", [0, 7, 32])
def test_workers_resume_with_the_same_rest_of_the_epoch(data, with_workers, done, block_rows):
    first, second = (
        data.loader(16, shuffle=True, seed=5, rank=1, world_size=2, block_rows=block_rows)
        for _ in range(2)
    )
    first.set_epoch(3)
    whole = ids(with_workers(first, 2))
    second.load_state_dict(json.loads(json.dumps(first.state_dict(batches_done=done))))
    second.set_epoch(3)
    assert ids(with_workers(second, 2)) == whole[done:]
    second.set_epoch(4)
    assert len(ids(with_workers(second, 2))) == len(whole)


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_persistent_workers_follow_the_epoch(data, start):
    torch_data = pytest.importorskip("torch.utils.data")
    loader = data.loader(100, shuffle=True)
    options = {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": start}
    batches = torch_data.DataLoader(loader, None, **options)
    for epoch in range(2):
        loader.set_epoch(epoch)
        assert ids(batches) == ids(loader)
    whole = ids(loader)
    loader.load_state_dict(loader.state_dict(batches_done=7))
    assert (ids(batches), ids(batches)) == (whole[7:], whole)


def test_a_block_shuffle_is_resumed_only_by_as_many_workers(data):
    torch_data = pytest.importorskip("torch.utils.data")
    loader = data.loader(16, shuffle=True, block_rows=4)
    next(iter(torch_data.DataLoader(loader, None, num_workers=2)))
    loader.load_state_dict(loader.state_dict(batches_done=1))
    with pytest.raises(bifolio.InvalidInputError, match="saved with 2 workers"):
        iter(loader)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_pass_is_refused_in_the_child_of_a_fork(data):
    batches = iter(data.loader(16))
    next(batches)

    def go_on():
        with pytest.raises(bifolio.InvalidInputError, match="fork"):
            list(batches)

    child = multiprocessing.get_context("fork").Process(target=go_on)
    child.start()
    child.join()
    assert (child.exitcode, len(list(batches))) == (0, 62)


def test_a_state_counts_the_batches_that_were_used_and_not_those_fetched(data):
    first, second = (data.loader(16, shuffle=True) for _ in range(2))
    batches = iter(first)
    start = ids(itertools.islice(batches, 5))
    second.load_state_dict(first.state_dict())
    rest = ids(batches)
    assert ids(second) == rest
    assert ids(second) == start + rest
    with pytest.raises(bifolio.InvalidInputError, match="seed 0"):
        data.loader(16, shuffle=True, seed=1).load_state_dict(first.state_dict())


def test_the_order_follows_from_the_seed_and_the_epoch(data):
    def order(seed, epoch):
        loader = data.loader(50, shuffle=True, seed=seed)
        loader.set_epoch(epoch)
        return tuple(flat(loader))

    assert flat(data.loader(50)) == list(range(ROWS))
    assert order(1, 0) == order(1, 0)
    assert len({order(0, 0), order(1, 0), order(0, 1), order(1, 1)}) == 4
    assert len({row // 100 for row in order(0, 0)[:50]}) >= 9


def test_drop_last_gives_every_rank_as_many_full_batches(data):
    ranks = [
        ids(data.loader(67, shuffle=True, seed=0, rank=rank, world_size=3, drop_last=True))
        for rank in range(3)
    ]
    assert [[len(batch) for batch in batches] for batches in ranks] == [[67] * 4] * 3
    assert len(np.unique(ranks)) == 67 * 4 * 3


TENSORS = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
COLUMNS = {
    "embedding": pa.array([[1, 2], [3, 4]], pa.list_(pa.float32(), 2)),
    "tensor": pa.FixedShapeTensorArray.from_numpy_ndarray(TENSORS),
    "even": [[1, 2, 3], [4, 5, 6]],
    "ragged": [[1], [2, 3]],
    "text": pa.array(["a", None], pa.string_view()),
    "class": pa.array(["x", "y"]).dictionary_encode(),
    "size": [{"width": 3}, {"width": 5}],
}


@pytest.mark.parametrize("format", ["numpy", "torch"])
def test_embeddings_and_tensors_come_as_one_array(path, format):
    pytest.importorskip(format)
    bifolio.write(pa.table(COLUMNS), path)
    [batch] = bifolio.open(path).loader(2, format=format)
    assert type(batch["embedding"]).__module__ == format
    assert str(batch["embedding"].dtype).endswith("float32")
    assert batch["embedding"].tolist() == [[1, 2], [3, 4]]
    assert batch["tensor"].tolist() == TENSORS.tolist()
    assert batch["even"].shape == (2, 3)
    assert [row.tolist() for row in batch["ragged"]] == [[1], [2, 3]]
    assert (list(batch["text"]), list(batch["class"])) == (["a", None], ["x", "y"])
    assert batch["size"]["width"].tolist() == [3, 5]


def test_a_tensor_keeps_its_shape_beside_a_null(path):
    kind = pa.fixed_shape_tensor(pa.int8(), [2, 3], permutation=[1, 0])
    storage = pa.array([None, [1, 2, 3, 4, 5, 6]], kind.storage_type)
    bifolio.write(pa.table({"tensor": pa.ExtensionArray.from_storage(kind, storage)}), path)
    [batch] = bifolio.open(path).loader(2)
    assert batch["tensor"][0] is None
    assert batch["tensor"][1].tolist() == [[1, 4], [2, 5], [3, 6]]


def test_times_keep_their_nanoseconds_and_no_field_hides_another(path):
    twins = pa.StructArray.from_arrays([pa.array([1]), pa.array([2])], ["a", "a"])
    bifolio.write(pa.table({"at": pa.array([1001], pa.time64("ns")), "twins": twins}), path)
    file = bifolio.open(path)
    [batch] = file.select(["at"]).loader(1)
    assert batch["at"][0] == np.timedelta64(1001, "ns")
    with pytest.raises(bifolio.InvalidInputError, match="repeat a name"):
        list(file.loader(1))


def test_integers_with_nulls_stay_exact(path):
    table = pa.table({"id": [(1 << 62) + 1, None]})
    bifolio.write(table, path)
    assert ids(bifolio.open(path).loader(2)) == [[(1 << 62) + 1, None]]
    assert [pa.table(batch) for batch in bifolio.open(path).loader(2, format="arrow")] == [table]


def test_damage_reaches_the_training_loop(data, tmp_path):
    loader = data.loader(10)
    shard = sorted(tmp_path.iterdir())[5]
    copy = pickle.loads(pickle.dumps(loader))
    shard.write_bytes(bytes(shard.stat().st_size))
    with pytest.raises(bifolio.Error, match=shard.name):
        list(copy)


@pytest.mark.parametrize(
    "options",
    [{"batch_size": 0}, {"batch_size": 1.5}, {"rank": 1}, {"seed": -1}, {"format": "jax"}],
)
def test_bad_arguments_are_named(data, options):
    with pytest.raises(bifolio.Error, match=next(iter(options))):
        data.loader(**{"batch_size": 1} | options)


def test_a_block_shuffle_keeps_requests_few(bucket):
    rows = 40_000
    noise = np.random.default_rng(0).integers(1 << 62, size=rows * 32)
    table = pa.table({"id": range(rows), "noise": pa.FixedSizeListArray.from_arrays(noise, 32)})
    bifolio.write_dataset(table, "s3://bucket/d", file_rows=10_000, storage_options=bucket.options)
    data = bifolio.dataset("s3://bucket/d", storage_options=bucket.options)
    loader = data.loader(64, shuffle=True)
    bucket.requests.clear()
    seen = flat(loader)
    assert seen != sorted(seen) == list(range(rows))
    assert len(bucket.requests) < len(loader) / 20
