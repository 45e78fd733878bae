"""Trains a small classifier from a folder of shards, with two ranks: `python examples/train.py`.

It needs torch. The ranks talk over loopback, and each has two workers that load its batches.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
import torch.distributed
import torch.multiprocessing
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

import bifolio

RANKS = 2
ROWS = 20_000
FEATURES = 32
CLASSES = 4
EPOCHS = 3


def write_examples(folder: Path) -> None:
    """Points around one centre for each class. They are sorted by class, so the shuffle matters."""
    rng = np.random.default_rng(0)
    labels = np.sort(rng.integers(CLASSES, size=ROWS))
    centres = rng.normal(size=(CLASSES, FEATURES))
    points = centres[labels] + rng.normal(scale=2, size=(ROWS, FEATURES))
    embeddings = pa.FixedSizeListArray.from_arrays(points.astype(np.float32).ravel(), FEATURES)
    table = pa.table({"embedding": embeddings, "label": labels})
    bifolio.write_dataset(table, folder / "shards", file_rows=1000)


def train(rank: int, folder: Path) -> None:
    torch.distributed.init_process_group(
        "gloo", (folder / "rendezvous").as_uri(), rank=rank, world_size=RANKS
    )
    model = DistributedDataParallel(torch.nn.Linear(FEATURES, CLASSES))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    # With drop_last, every rank takes as many steps, so none waits for another that has finished.
    loader = bifolio.dataset(folder / "shards").loader(
        64, shuffle=True, rank=rank, world_size=RANKS, drop_last=True, format="torch"
    )
    for epoch in range(EPOCHS):
        loader.set_epoch(epoch)
        correct_and_seen = torch.zeros(2, dtype=torch.int64)
        for batch in DataLoader(loader, batch_size=None, num_workers=2):
            scores = model(batch["embedding"])
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(scores, batch["label"]).backward()
            optimizer.step()
            correct_and_seen[0] += (scores.argmax(dim=1) == batch["label"]).sum()
            correct_and_seen[1] += len(scores)
        torch.distributed.all_reduce(correct_and_seen)
        correct, seen = correct_and_seen.tolist()
        if rank == 0:
            print(f"epoch {epoch}: {seen:,} rows, {correct / seen:.1%} right")
    torch.distributed.destroy_process_group()


if __name__ == "__main__":
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    with tempfile.TemporaryDirectory() as scratch:
        write_examples(Path(scratch))
        torch.multiprocessing.spawn(train, (Path(scratch),), nprocs=RANKS)
