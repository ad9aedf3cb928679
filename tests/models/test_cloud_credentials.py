"""Bedrock and Vertex AI, whose credentials are more than a key."""

import json
import shlex
import sys
from datetime import UTC, datetime, timedelta

import pytest

from coase.config.settings import Endpoint, Settings
from coase.models.budget import BudgetGuard
from coase.models.catalog import resolve_model
from coase.models.client import ModelClient
from coase.models.errors import AccountError
from coase.models.messages import Request
from coase.records.errors import CoaseError
from tests.support.model_server import LoopbackServer, Response

BEDROCK = "bedrock/global.anthropic.claude-haiku-5-5"
VERTEX = "vertex_ai/gemini-3.8-flash"
SECRET = "made-up-secret-access-key"
VARIABLES = {"AWS_ACCESS_KEY_ID": "FROMVARIABLES", "AWS_SECRET_ACCESS_KEY": SECRET}
HELLO = Response(
    {
        "output": {"message": {"role": "assistant", "content": [{"text": "Hello."}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 9, "outputTokens": 2, "totalTokens": 11},
    }
)


class Bedrock(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.response = HELLO
        self.headers = []

    def respond(self, received):
        self.headers.append(received.headers)
        return self.response


@pytest.fixture
def bedrock():
    with Bedrock() as server:
        yield server


@pytest.fixture
def aws_folder(tmp_path):
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"


@pytest.fixture
async def connect(bedrock, ledger, tmp_path):
    """Makes a client for a shell that has these variables, and returns a way to call it."""
    clients = []

    def connect(**variables):
        environ = {"HOME": str(tmp_path), "BEDROCK_BASE_URL": bedrock.origin, **variables}
        clients.append(client := ModelClient(Settings(), environ, BudgetGuard(ledger, 5), ledger))
        request = Request(BEDROCK, "worker", "a", [{"role": "user", "content": "Hello?"}])
        return lambda: client.complete(request)

    yield connect
    for client in clients:
        await client.aclose()


def in_minutes(minutes):
    return (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()


@pytest.mark.parametrize(
    ("variables", "key", "region"),
    [
        ({}, "FROMDEFAULT", "eu-west-1"),
        ({"AWS_PROFILE": "work"}, "FROMWORK", "ap-south-1"),
        ({**VARIABLES, "AWS_DEFAULT_REGION": "us-east-2"}, "FROMVARIABLES", "us-east-2"),
        ({"AWS_REGION": "us-east-1", "AWS_DEFAULT_REGION": "x"}, "FROMDEFAULT", "us-east-1"),
    ],
)
async def test_calls_are_signed_as_the_users_shell_would_and_not_the_daemons(
    connect, bedrock, aws_folder, monkeypatch, variables, key, region
):
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(f"AWS_{name}", "STALE")
    (aws_folder / "config").write_text(
        "[default]\nregion = eu-west-1\n[profile work]\nregion = ap-south-1\n"
    )
    (aws_folder / "credentials").write_text(
        f"[default]\naws_access_key_id = FROMDEFAULT\naws_secret_access_key = {SECRET}\n"
        f"[work]\naws_access_key_id = FROMWORK\naws_secret_access_key = {SECRET}\n"
    )

    reply = await connect(**variables)()

    [headers] = bedrock.headers
    assert reply.message["content"] == "Hello."
    assert f"Credential={key}/" in headers["authorization"]
    assert f"/{region}/bedrock/" in headers["authorization"]
    assert "x-amz-security-token" not in headers


async def test_temporary_credentials_are_renewed_only_when_they_near_their_end(
    connect, bedrock, aws_folder
):
    issued = aws_folder / "issued.json"
    (aws_folder / "config").write_text(f"[default]\ncredential_process = cat '{issued}'\n")
    call = connect()

    for token, minutes in [("short", 1), ("long", 60), ("unneeded", 60)]:
        keys = {"AccessKeyId": "A", "SecretAccessKey": SECRET, "SessionToken": token}
        issued.write_text(json.dumps({"Version": 1, "Expiration": in_minutes(minutes), **keys}))
        await call()

    assert [each["x-amz-security-token"] for each in bedrock.headers] == ["short", "long", "long"]


async def test_credentials_that_aws_calls_expired_are_named_as_such(connect, bedrock, ledger):
    complaint = {"message": "The security token included in the request is expired"}
    bedrock.response = Response(complaint, 403, {"x-amzn-ErrorType": "ExpiredTokenException"})

    with pytest.raises(AccountError, match=r"\$AWS_ACCESS_KEY_ID have expired. Export new ones"):
        await connect(**VARIABLES, AWS_SESSION_TOKEN="old")()

    assert ledger.state.cost.usd == 0


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({}, "needs AWS credentials, and none are found"),
        ({"AWS_PROFILE": "absent"}, "(absent) could not be found"),
        ({"AWS_PROFILE": "broken"}, "Check the credentials from the AWS profile `broken`"),
        ({"AWS_PROFILE": "sso"}, "Run `aws sso login --profile sso`"),
        ({"AWS_ACCESS_KEY_ID": "A"}, "missing: AWS_SECRET_ACCESS_KEY"),
        ({**VARIABLES, "AWS_CREDENTIAL_EXPIRATION": "2020-01-01T00:00:00Z"}, "have expired"),
    ],
)
async def test_missing_or_lapsed_aws_credentials_stop_a_run_before_any_call(
    connect, bedrock, aws_folder, variables, advice
):
    (aws_folder / "config").write_text(
        "[profile broken]\ncredential_process = no-such-program\n"
        "[profile sso]\nsso_start_url = https://sso.invalid/start\nsso_region = us-east-1\n"
        "sso_account_id = 123456789012\nsso_role_name = Developer\n"
    )

    with pytest.raises(AccountError) as refusal:
        await connect(**variables)()

    assert advice in str(refusal.value) and not bedrock.headers


@pytest.mark.parametrize(
    ("model", "module", "requirement"),
    [(BEDROCK, "boto3", "boto3"), (VERTEX, "google.auth", "coase[vertex]")],
)
def test_a_missing_package_is_named_with_its_command(monkeypatch, model, module, requirement):
    monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(CoaseError, match=f"needs the Python package `{module}`") as refusal:
        resolve_model(model, Endpoint(), VARIABLES)

    command = shlex.split(str(refusal.value).split("`")[-2])
    assert (command[0], *command[-2:]) == (sys.executable, "install", requirement)


@pytest.mark.parametrize(
    ("variables", "advice"),
    [
        ({}, "none are found. Run `gcloud auth application-default login`"),
        ({"GOOGLE_APPLICATION_CREDENTIALS": "/no/such/key.json"}, "names no file"),
    ],
)
def test_missing_google_credentials_stop_a_run_before_any_call(variables, advice):
    with pytest.raises(AccountError, match=advice):
        resolve_model(VERTEX, Endpoint(), variables)


def test_a_gcloud_login_needs_only_a_project(monkeypatch, tmp_path):
    login = dict.fromkeys(["client_id", "client_secret", "refresh_token", "quota_project_id"], "x")
    file = tmp_path / "application_default_credentials.json"
    file.write_text(json.dumps({"type": "authorized_user", **login}))
    monkeypatch.setenv("CLOUDSDK_CONFIG", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))  # google-auth would ask gcloud for a project.

    with pytest.raises(AccountError, match="Export VERTEXAI_PROJECT"):
        resolve_model(VERTEX, Endpoint(), {})
    access = resolve_model(VERTEX, Endpoint(), {"VERTEXAI_PROJECT": "mine"}).access

    assert access.arguments["vertex_project"] == "mine"
