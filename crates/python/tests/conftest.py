import os

import awkward
import duckdb
import pyarrow as pa
import pytest
import serving
from bucket import Bucket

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


@pytest.fixture(scope="session")
def awkward_folder(tmp_path_factory):
    """The awkward table as `t.bfo`, and as the table `t` of `store`."""
    folder = tmp_path_factory.mktemp("awkward")
    bifolio.write(awkward.TABLE, folder / "t.bfo")
    with awkward.write_store(folder / "store"):
        yield folder


@pytest.fixture(params=["file", "table"])
def source(request, awkward_folder):
    if request.param == "file":
        return bifolio.open(awkward_folder / "t.bfo")
    return bifolio.Store(awkward_folder / "store", read_only=True).table("t")


@pytest.fixture
def db():
    settings = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with duckdb.connect(config=settings) as connection:
        yield connection


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "s3" in item.fixturenames:
            item.add_marker(pytest.mark.s3)


@pytest.fixture(scope="session")
def s3():
    """The storage options for the bucket `bifolio`."""
    if "BIFOLIO_TEST_S3" not in os.environ:
        pytest.skip("needs scripts/with-s3")
    return {
        "aws_endpoint": os.environ["BIFOLIO_TEST_S3"],
        "aws_allow_http": True,
        "aws_access_key_id": "test",
        "aws_secret_access_key": "testsecret",
    }


@pytest.fixture
def elsewhere():
    """A server that no request is meant for."""
    with Bucket() as server:
        yield server


@pytest.fixture
def bucket(file, path, elsewhere, monkeypatch, tmp_path):
    """A bucket that holds `table` as `t.bfo`. None of the machine's own cloud settings apply, and a
    client that lacks credentials or an endpoint asks `elsewhere`."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "AZURE_", "GOOGLE_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    monkeypatch.delenv("SERVICE_ACCOUNT", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [
        "AWS_METADATA_ENDPOINT",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        "IDENTITY_ENDPOINT",
        "HTTPS_PROXY",
    ]:
        monkeypatch.setenv(name, elsewhere.url)
    for name in ["GCE_METADATA_HOST", "GCE_METADATA_IP"]:
        monkeypatch.setenv(name, elsewhere.url.removeprefix("http://"))
    with Bucket() as server:
        server.put("t.bfo", path.read_bytes())
        yield server


@pytest.fixture
def server(file, path):
    with serving.Server(path.read_bytes()) as server:
        yield server


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    import cluster  # Only Spark's tests need PySpark.

    with cluster.start(tmp_path_factory.mktemp("spark")) as session:
        yield session
