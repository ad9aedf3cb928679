"""What the user and the planner learn of a base whose check fails."""

import socket
import subprocess
import sys

import pytest

from coase.config.settings import SandboxSettings
from coase.records.errors import CoaseError
from coase.swarm.run.diagnosis import likely_causes, missing_programs
from tests.support.programs import need


@pytest.fixture
def closed_port():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        yield deaf.getsockname()[1]


def output_of(*argv):
    need(argv[0])
    done = subprocess.run(argv, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize("mode", ["tree", "solo", "peers"])
def test_the_user_and_the_first_agent_see_the_output_and_its_cause(swarm, scripts, mode):
    script = "echo 'Task: other'; coase-absent-tool; exit 1\n"
    swarm.create({"check.sh": script}, verify="sh check.sh", run={"mode": mode, "workers": 1})

    swarm.start()
    first = scripts.wait(lambda: scripts.turns)[0]
    swarm.stop()

    for text in ("\n".join(swarm.progress_lines), first.seen):
        assert "\n  Task: other" in text and "Not installed: `coase-absent-tool`" in text


def test_a_setup_that_lacks_its_program_names_it_and_starts_nothing(swarm, scripts):
    swarm.create(run={"setup": "coase-absent-tool install"})
    with pytest.raises(CoaseError, match=r"(?s)Setup failed.*Not installed: `coase-absent-tool`"):
        swarm.start()
    assert not scripts.turns


@pytest.mark.parametrize(
    "client",
    [
        ("node", "-e", "require('net').connect(PORT, '127.0.0.1')"),
        ("git", "-c", "http.proxy=", "ls-remote", "http://127.0.0.1:PORT/"),
        (sys.executable, "-c", "import urllib3; urllib3.request('GET', '127.0.0.1:PORT')"),
    ],
    ids=["node", "curl", "urllib3"],
)
def test_a_closed_port_is_named_with_the_setting_that_opens_it(client, closed_port):
    output = output_of(*(word.replace("PORT", str(closed_port)) for word in client))

    [sandboxed] = likely_causes(output, SandboxSettings(ports=[1025]))
    [direct] = likely_causes(output, SandboxSettings(mode="off"))

    assert f"`sandbox.ports = [1025, {closed_port}]`" in sandboxed
    assert direct == f"Nothing listens on port {closed_port}. Start its server."


@pytest.mark.parametrize(
    ("output", "advice"),
    [
        ("Error 111 connecting to localhost:6379. Connection refused.", "ports = [5000, 6379]"),
        ("dial tcp [::1]:9092: connect: connection refused", "ports = [5000, 9092]"),
        ('server at "localhost" (::1), port 5432 failed: Connection refused', "[5000, 5432]"),
        ("ConnectionRefusedError: [Errno 111] Connection refused", "list its port"),
        ("ConnectionError: Connection closed by server.", "listens on port 5000"),
        ("Error: getaddrinfo EAI_AGAIN example.com", "`sandbox.network = true`"),
    ],
)
def test_other_failures_to_connect_get_the_advice_that_fits(output, advice):
    [cause] = likely_causes(output, SandboxSettings(ports=[5000]))
    assert advice in cause


@pytest.mark.parametrize(
    "caller",
    [
        ("sh", "-c", "absent-tool"),
        ("bash", "-c", "absent-tool"),
        ("env", "absent-tool"),
        ("make", "-f", "/dev/null", "--eval", "all: ; absent-tool"),
        ("node", "-e", "require('child_process').execFileSync('absent-tool')"),
        (sys.executable, "-c", "import subprocess; subprocess.run(['absent-tool'])"),
    ],
    ids=["sh", "bash", "env", "make", "node", "python"],
)
def test_a_missing_program_is_named_whatever_called_it(caller):
    assert missing_programs(output_of(*caller)).startswith("Not installed: `absent-tool`.")


def test_an_ordinary_failure_is_not_put_down_to_the_machine():
    output = output_of(sys.executable, "-c", "print('404: user: not found'); open('data')")
    assert likely_causes(output, SandboxSettings()) == []
