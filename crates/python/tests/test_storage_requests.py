"""Servers that fail, stall, crawl or ignore ranges."""

import itertools
import time
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from bucket import SILENCE, Reply

import bifolio

URL = "s3://bucket/t.bfo"
NOISE = pa.table({"n": np.random.default_rng(0).integers(1 << 62, size=50_000)})
IN_PARTS = {"part_bytes": 150_000}
STEPS = {
    "whole": lambda request: request.method == "PUT",
    "start": lambda request: "uploads" in request.query,
    "part": lambda request: request.query.get("partNumber") == "2",
    "completion": lambda request: request.method == "POST" and "uploadId" in request.query,
}


def at_first(times, reply, applies=lambda request: True):
    """Gives `reply` to so many of the requests that it applies to."""
    count = itertools.count()
    return lambda request: reply if applies(request) and next(count) < times else None


def upload(bucket, step, **options):
    parts = {} if step == "whole" else IN_PARTS
    bifolio.write(NOISE, URL, storage_options=bucket.options | parts | options)


def read(bucket, **options):
    return bifolio.open(URL, storage_options=bucket.options | options).read()


@pytest.mark.parametrize("step", STEPS)
def test_an_upload_outlasts_a_spell_of_503s(bucket, step):
    bucket.intercept = at_first(5, Reply(503), STEPS[step])
    upload(bucket, step)
    assert read(bucket) == NOISE


@pytest.mark.parametrize(
    ("options", "tries"),
    [({}, 11), ({"max_retries": 0}, 1), ({"max_retries": 2}, 3), ({"retry_timeout_seconds": 0}, 1)],
)
def test_retries_can_be_set(bucket, options, tries):
    bucket.intercept = lambda request: Reply(503 if request.method == "PUT" else 404)
    with pytest.raises(bifolio.StorageError, match="503"):
        upload(bucket, "whole", **options)
    assert sum(request.method == "PUT" for request in bucket.requests) == tries


def test_a_read_is_retried_as_often_as_was_set_and_no_more(bucket):
    google = {"allow_http": True, "base_url": bucket.url, "bearer_token": "option-token"}
    azure = {"allow_http": True, "endpoint": bucket.url, "account_name": "a", "token": "option"}
    bucket.intercept = lambda request: Reply(503) if request.method == "GET" else Reply(404)
    for url, options in [(URL, bucket.options), ("gs://bucket/t.bfo", google), (bucket.url, {})]:
        bucket.requests.clear()
        with pytest.raises(bifolio.StorageError, match="503"):
            bifolio.open(url, storage_options=options | {"max_retries": 1})
        assert sum(request.method == "GET" for request in bucket.requests) == 2

    bucket.requests.clear()
    bucket.intercept = lambda request: Reply(503) if request.method == "GET" else None
    with pytest.raises(bifolio.StorageError, match="503"):
        bifolio.open("az://bucket/t.bfo", storage_options=azure | {"max_retries": 1})
    assert sum(request.method == "GET" for request in bucket.requests) == 2


def test_a_download_may_take_longer_than_the_timeout(bucket, table):
    bucket.intercept = lambda request: replace(bucket.answer(request), pause=0.3)
    assert read(bucket, timeout_seconds=2) == table
    assert len(bucket.requests) == 1


def test_a_listing_may_take_longer_than_the_timeout(bucket):
    names = [f"{number}.bfo" for number in range(10)]
    for name in names:
        bucket.put(f"many/{name}", b"")
    bucket.page_size = 1
    bucket.intercept = lambda request: time.sleep(0.3)
    options = bucket.options | {"timeout_seconds": 2}
    files = bifolio.dataset("s3://bucket/many", storage_options=options).files
    assert files == [f"s3://bucket/many/{name}" for name in names]


def test_sending_much_may_take_longer_than_the_timeout(bucket):
    large = pa.table({"n": np.random.default_rng(0).integers(1 << 62, size=1 << 20)})
    bucket.intercept = lambda request: time.sleep(1.5)
    bifolio.write(large, URL, storage_options=bucket.options | {"timeout_seconds": 1})
    assert len(bucket.requests) == 1


@pytest.mark.parametrize("step", ["whole", "part"])
def test_an_upload_outlasts_a_stall(bucket, step):
    bucket.intercept = at_first(1, SILENCE, STEPS[step])
    upload(bucket, step, timeout_seconds=1)
    assert read(bucket) == NOISE


def test_a_download_that_stalls_goes_on_where_it_stopped(bucket, table):
    usual = bucket.get("t.bfo", "bytes=0-")
    bucket.intercept = at_first(1, replace(usual, stall_at=100))
    assert read(bucket, timeout_seconds=1) == table
    assert bucket.requests[-1].headers["Range"].startswith("bytes=100-")


def test_a_download_that_breaks_off_after_the_time_for_retries_starts_again(bucket, table):
    usual = bucket.get("t.bfo", "bytes=0-")
    bucket.intercept = at_first(1, replace(usual, stall_at=100, hangs_up=True))
    assert read(bucket, retry_timeout_seconds=0) == table
    assert len(bucket.requests) == 2


def test_a_range_may_come_without_its_length(bucket):
    upload(bucket, "whole")
    bucket.intercept = lambda request: replace(bucket.answer(request), has_length=False)
    assert read(bucket) == NOISE


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.parametrize("scheme", ["s3", "http"])
def test_a_write_that_is_sent_to_another_page_fails(bucket, scheme, status):
    bucket.put("login", b"Please sign in.")
    redirect = Reply(status, headers={"Location": "/bucket/login"})
    bucket.intercept = lambda request: redirect if request.method == "PUT" else None
    with pytest.raises(bifolio.StorageError, match=f"(?i)redirect|{status}"):
        if scheme == "s3":
            upload(bucket, "whole")
        else:
            bifolio.write(NOISE, f"{bucket.url}/bucket/t.bfo")


def test_a_write_with_a_password_and_a_query_is_not_taken_for_a_redirect(bucket):
    url = bucket.url.replace("://", "://user:password@") + "/bucket/é {1}'.bfo?sig=a'b c"
    # Not even a read can show that it is in place.
    bucket.intercept = lambda request: Reply(403) if request.method == "GET" else None
    bifolio.write(NOISE, url)
    assert "é {1}'.bfo" in bucket.objects


def test_the_marker_of_a_folder_is_no_shard(bucket, table):
    bucket.put("many/part.bfo/", b"")
    bucket.put("many/part.bfo/0.bfo", bucket.objects["t.bfo"])
    assert bifolio.dataset("s3://bucket/many", storage_options=bucket.options).read() == table


@pytest.mark.parametrize("in_body", [False, True])
def test_the_third_stall_ends_a_request(bucket, in_body):
    def stall(request):
        return replace(bucket.answer(request), stall_at=10) if in_body else SILENCE

    bucket.intercept = stall
    with pytest.raises(bifolio.TimedOutError, match=r"t\.bfo.*timed out"):
        read(bucket, timeout_seconds=1)
    assert len(bucket.requests) == 3


@pytest.mark.parametrize("has_length", [True, False])
@pytest.mark.parametrize("scheme", ["s3", "http"])
def test_a_server_that_ignores_ranges_is_read_once(bucket, scheme, has_length):
    upload(bucket, "whole")
    bucket.requests.clear()
    bucket.intercept = lambda request: replace(bucket.get(request.key), has_length=has_length)
    if scheme == "s3":
        file = bifolio.open(URL, storage_options=bucket.options)
    else:
        file = bifolio.open(f"{bucket.url}/bucket/t.bfo")
    bucket.intercept = lambda request: Reply(403)
    assert file.take([7, 40_000]) == NOISE.take([7, 40_000])
    assert file.read() == NOISE


def test_a_small_file_that_comes_whole_takes_one_request(bucket, table):
    bucket.intercept = lambda request: bucket.get(request.key)
    assert read(bucket) == table
    assert len(bucket.requests) == 1


def test_a_server_that_ignores_some_ranges_is_read_in_ranges(bucket):
    upload(bucket, "whole")

    def without_suffixes(request):
        return bucket.get(request.key) if request.headers["Range"].startswith("bytes=-") else None

    bucket.intercept = without_suffixes
    file = bifolio.open(URL, storage_options=bucket.options)
    assert file.io_stats().requests == 2
    bucket.intercept = lambda request: bucket.get(request.key)
    assert file.take([7, 20_000]) == NOISE.take([7, 20_000])
    bucket.intercept = lambda request: replace(bucket.answer(request), status=200)
    assert file.read() == NOISE


def test_a_whole_reply_of_another_version_is_an_error(bucket):
    upload(bucket, "whole")
    file = bifolio.open(URL, storage_options=bucket.options)
    bucket.intercept = lambda request: bucket.get(request.key)
    bucket.put("t.bfo", bucket.objects["t.bfo"][::-1])
    with pytest.raises(bifolio.StorageError, match="replaced"):
        file.read()
    bucket.put("t.bfo", b"")
    with pytest.raises(bifolio.CorruptionError):
        read(bucket)


@pytest.mark.parametrize("step", ["whole", "completion"])
def test_an_upload_whose_reply_is_lost_is_no_failure(bucket, step):
    def lose_reply(request):
        if STEPS[step](request):
            reply = bucket.answer(request)
            return Reply(500) if reply.status == 200 else reply

    bucket.intercept = lose_reply
    upload(bucket, step, max_retries=1)
    assert read(bucket) == NOISE


@pytest.mark.parametrize("step", ["whole", "completion"])
def test_an_older_object_of_the_same_size_is_not_taken_for_the_upload(bucket, step):
    upload(bucket, step)
    older = bytearray(bucket.objects["t.bfo"])
    older[1000] ^= 1
    bucket.put("t.bfo", bytes(older))
    bucket.intercept = at_first(1, Reply(500), STEPS[step])
    with pytest.raises(bifolio.StorageError, match="500"):
        upload(bucket, step, max_retries=0)
    assert bucket.objects["t.bfo"] == older and not bucket.uploads


def open_store(bucket, **options):
    return bifolio.Store("s3://bucket/store", storage_options=bucket.options | options)


def test_the_probe_outlasts_a_failure(bucket):
    open_store(bucket).close()
    bucket.intercept = at_first(1, Reply(500), STEPS["whole"])
    with open_store(bucket, max_retries=0) as store:
        assert store.tables() == []


def test_the_probe_leaves_a_second_between_its_writes(bucket):
    def writes():
        puts = [request for request in bucket.requests if request.method == "PUT"]
        return [request.time for request in puts if request.key == "store/probe"]

    open_store(bucket).close()
    first, second = writes()
    assert second - first >= 1

    made = time.monotonic()
    bucket.put("store/probe", b"just made by another process")
    open_store(bucket).close()
    assert writes()[-1] - made >= 1


def test_the_probe_finds_a_server_that_ignores_conditions(bucket):
    def overwrite(request):
        return bucket.put(request.key, request.body) if request.method == "PUT" else None

    bucket.intercept = overwrite
    for _ in ["new", "probed before"]:
        with pytest.raises(bifolio.UnsupportedError, match="replaces an object"):
            open_store(bucket)


def test_vacuum_deletes_in_bulk(bucket, table):
    with open_store(bucket) as store:
        for _ in range(12):
            store.replace("t", table[:5], {})
        before = set(bucket.objects)
        deleted = store.vacuum(0).objects
        assert deleted == len(before - set(bucket.objects)) > 20
        assert store.table("t").read() == table[:5]
    assert sum("delete" in request.query for request in bucket.requests) <= 5


@pytest.mark.parametrize("folder", ["log", "manifest"])
def test_a_conflict_that_passes_is_outlasted_and_one_that_lasts_is_an_error(bucket, table, folder):
    def is_create(request):
        return request.method == "PUT" and request.key.startswith(f"store/{folder}/")

    with open_store(bucket) as store:

        def write():
            if folder == "log":
                store.append("t", table[:5])
            else:
                store.commit([store.stage("t", table[:5])])

        bucket.intercept = at_first(3, Reply(409), is_create)
        write()
        bucket.intercept = at_first(100, Reply(409), is_create)
        with pytest.raises(bifolio.StorageError, match=rf"{folder}/\d+ can't be created.*conflict"):
            write()
        bucket.intercept = lambda request: None
        write()
        assert store.table("t").read().num_rows == 10
