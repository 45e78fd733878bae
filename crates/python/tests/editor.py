"""A fixed series of edits, over and over, so that a table tells how many of them it has had."""

import itertools
import sys

import bifolio


def setting(changes):
    return lambda table, turn: table | changes(table, turn)


def without(table, *ids):
    return {id: row for id, row in table.items() if id not in ids}


def each(change):
    return lambda table, turn: {id: change(id, row, turn) for id, row in table.items()}


# An edit, and what it does to a dict from ids to the values that aren't null.
STEPS = [
    (
        lambda store, turn: store.append("t", [{"id": 10 * turn + at, "n": 0} for at in (1, 2, 3)]),
        setting(lambda _, turn: {10 * turn + at: {"n": 0} for at in (1, 2, 3)}),
    ),
    (
        lambda store, turn: store.update("t", {"n": turn + 1}, where="id > 0"),
        each(lambda id, row, turn: {"n": turn + 1} if id else row),
    ),
    (
        lambda store, turn: store.upsert("t", [{"id": 0, "n": -turn - 1}], on="id"),
        setting(lambda _, turn: {0: {"n": -turn - 1}}),
    ),
    (
        lambda store, _: store.add_columns("t", lambda batch: {"a": batch["id"]}, reads="id"),
        each(lambda id, row, _: row | {"a": id}),
    ),
    (
        lambda store, turn: (store.compact("t"), store.delete("t", f"id = {10 * turn + 2}")),
        lambda table, turn: without(table, 10 * turn + 2),
    ),
    (
        lambda store, _: store.rename_columns("t", {"a": "b"}),
        each(lambda id, row, _: {"n": row["n"], "b": id}),
    ),
    (
        lambda store, _: (store.vacuum(0), store.drop_columns("t", "b")),
        each(lambda _, row, __: {"n": row["n"]}),
    ),
]


def advanced(table, done):
    turn, step = divmod(done, len(STEPS))
    return STEPS[step][1](table, turn)


if __name__ == "__main__":
    store = bifolio.Store(sys.argv[1])
    for done in itertools.count(int(sys.argv[2])):
        turn, step = divmod(done, len(STEPS))
        STEPS[step][0](store, turn)
        sys.stdout.write(f"{done + 1}\n")
        sys.stdout.flush()
