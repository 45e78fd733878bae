"""The rows of golden/, which the first release wrote by running this file. Never change them.

They have what the golden files of the Rust crates lack: the metadata of pandas and Polars,
extension types, and appends that differ in those, which that release took without looking.
"""

import os
import uuid
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa

import bifolio

GOLDEN = Path(__file__).with_name("golden")


def pandas_frame(first):
    columns = {
        "size": pd.Categorical(["large", "small"], ["small", "medium", "large"], ordered=True),
        "count": pd.array([first, None], "Int64"),
        "seen": pd.to_datetime([first, first + 1], unit="D", utc=True).tz_convert("Europe/Oslo"),
    }
    frame = pd.DataFrame(columns, index=pd.Index([first + 7, first + 3], name="id"))
    return frame.astype({"seen": "datetime64[us, Europe/Oslo]"})


def polars_frame(first):
    columns = {
        "level": pl.Series(["high", None], dtype=pl.Enum(["low", "mid", "high"])),
        "tags": [[f"tag {first}"], []],
        "place": [{"x": first, "name": "Ærø"}, None],
    }
    return pl.DataFrame(columns)


def extension_table(first):
    pixels = pa.array([range(first, first + 4), range(4)], pa.list_(pa.uint8(), 4))
    columns = {
        "id": pa.array([uuid.UUID(int=first).bytes, None], pa.uuid()),
        "image": pa.ExtensionArray.from_storage(pa.fixed_shape_tensor(pa.uint8(), [2, 2]), pixels),
        "scores": pa.array([[("a", first)], []], pa.map_(pa.string(), pa.int64())),
    }
    return pa.table(columns, metadata={"origin": "the first release"})


def labelled(name, label):
    features = f'{{"info":{{"features":{{"x":{{"names":["{name}"],"_type":"ClassLabel"}}}}}}}}'
    return pa.table({"x": [label]}, metadata={"huggingface": features})


def ordered(entries):
    return pa.table({"x": pa.DictionaryArray.from_arrays([0], entries, ordered=True)})


def enum(categories):
    return pl.DataFrame({"x": pl.Series(categories[:1], dtype=pl.Enum(categories))})


ALIKE = {"pandas": pandas_frame, "polars": polars_frame, "extensions": extension_table}
# For each table, three appends and the values of their column `x`.
DIFFERING = {
    "enums": ([enum(["a", "b"]), enum(["c", "a"]), enum(["d"])], ["a", "c", "d"]),
    "features": ([labelled("cat", 0), labelled("dog", 0), labelled("eel", 0)], [0, 0, 0]),
    "indexes": (
        [
            pd.DataFrame({"x": [1]}),
            pd.DataFrame({"x": [2]}, index=pd.Index([5], name="key")),
            pd.DataFrame({"x": pd.array([None], "Int64")}),
        ],
        [1, 2, None],
    ),
    "orders": ([ordered(["a", "b"]), ordered(["b", "a"]), ordered(["c", "b"])], ["a", "b", "c"]),
}


def write():
    """Each table's first two appends go to a file each, and the third stays in the log."""
    (GOLDEN / "store").mkdir()
    store = bifolio.Store(GOLDEN / "store")
    for name, make in ALIKE.items():
        bifolio.write(make(0), GOLDEN / f"{name}.bfo")
    for turn in range(3):
        store.flush()
        for name, make in ALIKE.items():
            store.append(name, make(turn))
        for name, (appends, _) in DIFFERING.items():
            store.append(name, appends[turn])
    os._exit(0)  # Closing would empty the log.


if __name__ == "__main__":
    write()
