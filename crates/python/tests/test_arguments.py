"""No argument, of any call, gets an error that isn't ours."""

import inspect
from datetime import UTC, datetime

import pytest

import bifolio

WRONG = [object(), -1, 2**70, 1.5, "\ud800", b"bytes", [object()], {object(): object()}]


@pytest.fixture
def calls(file, table, path, monkeypatch):
    """Each public call that takes arguments, with good values for those that it needs."""
    monkeypatch.chdir(path.parent)
    with bifolio.Store("store") as store:
        receipt = store.submit("t", table[:1])
        receipt.wait()
        snapshot = store.table("t")
        yield {
            bifolio.open: {"path": path},
            bifolio.write: {"data": table[:1], "path": "other.bfo"},
            bifolio.FileWriter: {"path": "other.bfo", "schema": table.schema},
            bifolio.FileWriter("other.bfo", table.schema).write: {"data": table[:1]},
            bifolio.Store: {"path": "store"},
            file.read: {},
            file.scan: {},
            file.take: {"indices": [0]},
            file.__getitems__: {"indices": [0]},
            receipt.wait: {},
            snapshot.read: {},
            snapshot.scan: {},
            store.append: {"table": "t", "data": table[:1]},
            store.submit: {"table": "t", "data": table[:1]},
            store.stage: {"table": "t", "data": table[:1]},
            store.commit: {"staged": []},
            store.create_table: {"name": "new"},
            store.set_defaults: {"partition_by": []},
            store.replace: {"table": "t", "data": table[:1], "partitions": {}},
            store.replace_staged: {"table": "t", "staged": [], "partitions": {}},
            store.declare_valid_through: {"table": "t", "time": datetime.now(UTC)},
            store.availability: {"table": "t"},
            snapshot.to_dataset: {},
            snapshot.to_polars: {},
            store.table: {"name": "t"},
            store.compact: {"table": "t"},
            store.vacuum: {},
            store.create_index: {"table": "t", "column": "id"},
            store.delete: {"table": "t", "where": "id < 0"},
            store.update: {"table": "t", "values": {"id": 1}, "where": "id < 0"},
            store.upsert: {"table": "t", "data": table[:1], "on": "id"},
            store.add_columns: {"table": "t", "function": lambda rows: rows},
            store.rename_columns: {"table": "t", "names": {}},
            store.drop_columns: {"table": "t", "columns": []},
            store.drop_table: {"table": "t"},
            store.tag: {"table": "t", "tag": "v1"},
            store.tags: {"table": "t"},
            store.drop_tag: {"table": "t", "tag": "v1"},
            store.restore: {"table": "t", "version": "v1"},
            bifolio.recover: {"path": path, "output": "rescued.bfo"},
            bifolio.repair: {"path": "store"},
        }


def test_an_argument_of_the_wrong_type_is_named_in_an_error_of_both_kinds(calls):
    for call, needed in calls.items():
        for name in inspect.signature(call).parameters:
            with pytest.raises(TypeError, match="can't write" if name == "data" else name) as error:
                call(**{**needed, name: object()})
            assert isinstance(error.value, bifolio.Error), (call, name)


def test_other_wrong_values_raise_only_our_errors(calls):
    refused = 0
    for call, needed in calls.items():
        for name in inspect.signature(call).parameters:
            for value in WRONG:
                try:
                    call(**{**needed, name: value})
                except bifolio.Error:
                    refused += 1
    assert refused > 400
