import pyarrow as pa
import pytest

import bifolio


@pytest.fixture
def path(tmp_path):
    return tmp_path / "test.bfo"


@pytest.fixture
def table():
    rows = range(5000)
    return pa.table(
        {
            "id": pa.array(rows),
            "name": [None if row % 7 == 0 else f"name {row % 40}" for row in rows],
            "user": [{"age": row % 90, "home": {"city": f"c{row % 3}"}} for row in rows],
        },
        metadata={"origin": "a test"},
    )


@pytest.fixture
def file(table, path):
    bifolio.write(table, path)
    return bifolio.open(path)
