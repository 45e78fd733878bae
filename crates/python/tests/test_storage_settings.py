"""Where a client's settings come from, and which opens share a client."""

import base64
import json
import os
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest
from bucket import Reply
from test_processes import in_child

import bifolio

URL = "s3://bucket/t.bfo"
PROFILES = """
[default]
aws_access_key_id = default-id
aws_secret_access_key = default-secret

[work]  # A comment.
aws_access_key_id = work-id
aws_secret_access_key = work-secret
aws_session_token = work-token
"""


@pytest.fixture
def sent(bucket, table, monkeypatch):
    """Reads the table with these options and variables, and gives the last request."""

    def read(options, url=URL, **variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            bucket.requests.clear()
            assert bifolio.open(url, storage_options=options).read() == table
        return bucket.requests[-1]

    return read


@pytest.fixture
def keyless(bucket):
    return {"aws_endpoint": bucket.url, "aws_allow_http": True}


@pytest.fixture
def aws(tmp_path):
    """The folder ~/.aws, with two profiles."""
    folder = tmp_path / ".aws"
    folder.mkdir()
    (folder / "credentials").write_text(PROFILES)
    return folder


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])
@pytest.mark.parametrize("option", ["aws_endpoint", "endpoint_url", "aws_endpoint_url_s3"])
def test_an_explicit_endpoint_beats_the_environment(sent, bucket, elsewhere, option, variable):
    options = dict(bucket.options)
    options[option] = options.pop("aws_endpoint")
    sent(options, **{variable: elsewhere.url})
    assert not elsewhere.requests


@pytest.mark.parametrize("variable", ["AWS_REGION", "AWS_DEFAULT_REGION"])
@pytest.mark.parametrize("option", ["aws_region", "aws_default_region"])
def test_an_explicit_region_beats_the_environment(sent, bucket, option, variable):
    assert sent(bucket.options | {option: "near"}, **{variable: "far"}).signer[1] == "near"


def test_explicit_keys_take_no_credentials_from_the_environment(sent, bucket, keyless):
    session = {
        "AWS_ACCESS_KEY_ID": "variable-id",
        "AWS_SECRET_ACCESS_KEY": "variable-secret",
        "AWS_SESSION_TOKEN": "variable-token",
    }
    request = sent(bucket.options, AWS_SKIP_SIGNATURE="true", AWS_REGION="far", **session)
    assert request.signer == ("option-id", "far")
    assert request.headers["X-Amz-Security-Token"] is None

    request = sent(bucket.options | {"aws_session_token": "option-token"}, **session)
    assert request.headers["X-Amz-Security-Token"] == "option-token"

    request = sent(keyless, **session)
    assert request.signer[0] == "variable-id"
    assert request.headers["X-Amz-Security-Token"] == "variable-token"


def test_an_empty_variable_is_not_set(sent, bucket):
    options = dict(bucket.options)
    sent(options, AWS_ENDPOINT_URL=options.pop("aws_endpoint"), AWS_ENDPOINT_URL_S3="")


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("aws_endpoint", ""),
        ("aws_endpoint", "127.0.0.1:1"),
        ("aws_endpoint", "http://127.0.0.1:99999"),
        ("aws_session_token", "a-token\n"),
        ("aws_region", "us-east-1\n"),
        ("azure_storage_endpoint", "localhost:1"),
        ("azure_storage_token", "a-token\n"),
        ("google_base_url", "http://127.0.0.1:99999"),
        ("google_bearer_token", "a-token\n"),
    ],
)
def test_a_setting_that_fits_in_no_request_is_refused(sent, bucket, key, value):
    azure = {
        "azure_storage_endpoint": bucket.url,
        "azure_storage_token": "a-token",
        "account_name": "a",
    }
    google = {"google_base_url": bucket.url, "google_bearer_token": "a-token"}
    clouds = {"aws": ("s3", bucket.options), "azure": ("az", azure), "google": ("gs", google)}
    scheme, options = clouds[key.split("_")[0]]
    with pytest.raises(bifolio.InvalidInputError, match=key):
        sent(options | {key: value}, f"{scheme}://bucket/t.bfo")


@pytest.mark.parametrize("region", ["us-east-1 ", '"us-east-1"', "<region>"])
def test_a_region_that_fits_in_no_host_is_refused(sent, bucket, region):
    options = bucket.options | {"aws_region": region}
    options["proxy_url"] = options.pop("aws_endpoint")
    with pytest.raises(bifolio.InvalidInputError, match="aws_region"):
        sent(options)


def test_a_web_identity_needs_a_region_that_fits_in_a_host(sent, bucket, keyless, tmp_path):
    (tmp_path / "token").write_text("a-token")
    identity = {"aws_web_identity_token_file": str(tmp_path / "token"), "aws_role_arn": "a-role"}
    options = keyless | identity | {"aws_region": "us-east-1 ", "proxy_url": bucket.url}
    with pytest.raises(bifolio.InvalidInputError, match="aws_region"):
        sent(options)


def service_account(server):
    keys = {"private_key": "", "private_key_id": "", "client_email": ""}
    return json.dumps(keys | {"gcs_base_url": server.url, "disable_oauth": True})


def test_explicit_google_credentials_beat_the_environment(sent, bucket, elsewhere, tmp_path):
    url = "gs://bucket/t.bfo"
    account = tmp_path / "account.json"
    account.write_text(service_account(elsewhere))
    options = {"allow_http": True, "service_account_key": service_account(bucket)}
    sent(options, url, GOOGLE_SERVICE_ACCOUNT=account)
    request = sent(options, url, GOOGLE_BEARER_TOKEN="variable-token")
    assert "variable-token" not in str(request.headers)

    account.write_text(service_account(bucket))
    options = {"allow_http": True, "service_account": account}
    sent(options, url, GOOGLE_SERVICE_ACCOUNT_KEY=service_account(elsewhere))


def test_explicit_azure_credentials_beat_the_environment(sent, bucket, elsewhere):
    url = "az://bucket/t.bfo"
    account = {"account_name": "account", "endpoint": bucket.url, "allow_http": True}
    key = base64.b64encode(b"a key").decode()
    request = sent(account | {"account_key": key}, url, AZURE_STORAGE_TOKEN="variable-token")
    assert request.headers["Authorization"].startswith("SharedKey account:")

    signed = account | {"sas_token": "sig=option"}
    request = sent(signed, url, AZURE_STORAGE_ACCOUNT_KEY=key)
    assert request.query == {"sig": "option"} and request.headers["Authorization"] is None
    sent(signed, url, AZURE_STORAGE_USE_EMULATOR="true", AZURITE_BLOB_STORAGE_URL=elsewhere.url)

    request = sent(account | {"use_azure_cli": False}, url, AZURE_STORAGE_TOKEN="variable-token")
    assert request.headers["Authorization"] == "Bearer variable-token"


def test_a_profile_signs_unless_keys_are_given(sent, bucket, keyless, aws, elsewhere):
    keys = {"AWS_ACCESS_KEY_ID": "variable-id", "AWS_SECRET_ACCESS_KEY": "variable-secret"}
    request = sent(keyless, AWS_SESSION_TOKEN="stale")
    assert request.signer[0] == "default-id" and request.headers["X-Amz-Security-Token"] is None
    request = sent(keyless, AWS_PROFILE="work")
    assert request.signer[0] == "work-id"
    assert request.headers["X-Amz-Security-Token"] == "work-token"

    assert sent(keyless, AWS_PROFILE="work", **keys).signer[0] == "variable-id"
    assert sent(keyless | {"aws_profile": "work"}, **keys).signer[0] == "work-id"
    request = sent(bucket.options, AWS_PROFILE="work")
    assert request.signer[0] == "option-id" and request.headers["X-Amz-Security-Token"] is None

    moved = (aws / "credentials").rename(aws / "moved")
    assert sent(keyless, AWS_SHARED_CREDENTIALS_FILE=moved).signer[0] == "default-id"
    assert not elsewhere.requests


def test_a_profile_gives_the_region_and_endpoint_that_nothing_else_does(
    sent, bucket, keyless, aws, elsewhere
):
    (aws / "config").write_text(
        f"[default]\nregion = home\nendpoint_url = {bucket.url}\n"
        f"[profile work]\nendpoint_url = {elsewhere.url}\nservices = ours\n"
        f"[services ours]\ns3 =\n  endpoint_url = {bucket.url}\n"
    )
    assert sent({"aws_allow_http": True}).signer == ("default-id", "home")
    assert sent({"aws_allow_http": True}, AWS_PROFILE="work").signer[0] == "work-id"
    assert sent(keyless, AWS_DEFAULT_REGION="far").signer[1] == "far"
    (aws / "config").write_text(f"[default]\nendpoint_url = {elsewhere.url}\n")
    sent(keyless)
    assert not elsewhere.requests


@pytest.mark.parametrize(("minutes", "runs"), [(60, 1), (0, 2)])
def test_a_profile_runs_its_program_again_only_when_the_keys_expire(
    sent, keyless, aws, minutes, runs
):
    keys = {"Version": 1, "AccessKeyId": "program-id", "SecretAccessKey": "program-secret"}
    expiry = datetime.now(UTC) + timedelta(minutes=minutes)
    (aws / "keys").write_text(json.dumps(keys | {"Expiration": expiry.isoformat()}))
    program = f"echo >> {aws}/runs && cat {aws}/keys"
    (aws / "config").write_text(f"[profile program]\ncredential_process = {program}\n")
    for _ in range(2):
        assert sent(keyless, AWS_PROFILE="program").signer[0] == "program-id"
    assert (aws / "runs").read_text().count("\n") == runs


def test_a_profile_assumes_its_role(sent, keyless, aws, elsewhere):
    role = "arn:aws:iam::123456789012:role/reader"
    (aws / "config").write_text(f"[profile role]\nrole_arn = {role}\nsource_profile = work\n")
    granted = b"""<AssumeRoleResponse><AssumeRoleResult><Credentials>
        <AccessKeyId>role-id</AccessKeyId><SecretAccessKey>role-secret</SecretAccessKey>
        <SessionToken>role-token</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
        </Credentials></AssumeRoleResult></AssumeRoleResponse>"""
    elsewhere.intercept = lambda request: Reply(body=granted)
    request = sent(keyless, AWS_PROFILE="role", AWS_ENDPOINT_URL_STS=elsewhere.url)
    assert request.signer[0] == "role-id"
    assert request.headers["X-Amz-Security-Token"] == "role-token"
    assert [request.signer[0] for request in elsewhere.requests] == ["work-id"]


def test_a_faulty_profile_is_an_error_where_it_is_needed(sent, bucket, keyless, aws, elsewhere):
    with pytest.raises(bifolio.InvalidInputError, match='no AWS profile "wrok"'):
        sent(keyless, AWS_PROFILE="wrok")
    sent(bucket.options, AWS_PROFILE="wrok")

    (aws / "config").write_text("[profile failing]\ncredential_process = false\n")
    with pytest.raises(bifolio.StorageError, match='AWS profile "failing"'):
        sent(keyless, AWS_PROFILE="failing")

    (aws / "config").write_text("[unclosed\n")
    with pytest.raises(bifolio.InvalidInputError, match=r"\.aws/config"):
        sent(keyless)
    sent(bucket.options)
    assert not elsewhere.requests


def test_a_profiles_secrets_get_into_no_message(sent, bucket, keyless, aws):
    bucket.intercept = lambda request: Reply(403, b"work-token and work-secret are wrong")
    with pytest.raises(bifolio.StorageError, match=r"\*\*\* and \*\*\* are wrong"):
        sent(keyless, AWS_PROFILE="work")


def test_what_a_server_repeats_of_a_signature_gets_into_no_message(sent, bucket):
    echoes = ["Token-0", "SignatureProvided", "CanonicalRequest", "CanonicalRequestBytes"]
    body = "<Code>ExpiredToken</Code>" + "".join(f"<{it}>GET\nhush</{it}>" for it in echoes)
    bucket.intercept = lambda request: Reply(403, body.encode())
    endpoint = bucket.url.replace("://", "://user:hush-too@")
    with pytest.raises(bifolio.StorageError, match="ExpiredToken") as failure:
        sent(bucket.options | {"aws_endpoint": endpoint})
    assert "hush" not in str(failure.value) and "-too" not in str(failure.value)


def test_opens_share_their_connections(sent, bucket):
    google = {"allow_http": True, "base_url": bucket.url, "bearer_token": "option-token"}
    azure = {"allow_http": True, "endpoint": bucket.url, "account_name": "a", "token": "option"}
    for url, options in [
        (URL, bucket.options),
        ("gs://bucket/t.bfo", google),
        ("az://bucket/t.bfo", azure),
        (f"{bucket.url}/bucket/t.bfo", {}),
    ]:
        # A request may start a connection just before another one becomes free.
        assert len({sent(options, url).port for _ in range(20)}) < 10


def test_shared_clients_keep_credentials_apart(sent, bucket, keyless, aws):
    for name in ["one", "two", "one"]:
        assert sent(bucket.options | {"aws_access_key_id": name}).signer[0] == name
        assert sent(keyless, AWS_ACCESS_KEY_ID=name, AWS_SECRET_ACCESS_KEY="s").signer[0] == name
        (aws / "credentials").write_text(PROFILES.replace("default-id", name))
        assert sent(keyless).signer[0] == name


def test_a_google_key_file_that_has_changed_is_read_again(sent, bucket, elsewhere, tmp_path):
    account = tmp_path / "account.json"
    options = {"allow_http": True, "service_account": account}
    account.write_text(service_account(elsewhere))
    with pytest.raises(FileNotFoundError):
        sent(options, "gs://bucket/t.bfo")
    account.write_text(service_account(bucket))
    sent(options, "gs://bucket/t.bfo")


def test_a_forked_child_shares_no_connection_with_its_parent(sent, bucket, table):
    parents = sent(bucket.options).port
    assert in_child(lambda: bifolio.open(URL, storage_options=bucket.options).read() == table)
    assert bucket.requests[-1].port != parents
    sent(bucket.options)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the certificates can't be hidden")
def test_plain_http_needs_no_certificates(bucket, tmp_path):
    (tmp_path / "none.pem").touch()
    nothing = {"SSL_CERT_FILE": str(tmp_path / "none.pem"), "SSL_CERT_DIR": str(tmp_path / "none")}
    script = f"""
import bifolio
print(len(bifolio.open("{bucket.url}/bucket/t.bfo")))
print(len(bifolio.open("{URL}", storage_options={bucket.options})))
bifolio.open("{bucket.url.replace("http:", "https:")}/bucket/t.bfo")
"""
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, env=os.environ | nothing, capture_output=True, text=True)
    assert result.stdout.split() == ["5000", "5000"]
    assert "CA certificates" in result.stderr
