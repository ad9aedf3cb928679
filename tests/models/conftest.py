import socket
import warnings

import pytest

from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from coase.models import backend


@pytest.fixture
def ledger(tmp_path):
    with Journal(tmp_path / "journal.sqlite") as journal:
        yield Ledger(journal, "run")


@pytest.fixture
def closed_port():
    """A loopback address that is ours, and where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def only_our_own_servers(monkeypatch):
    """A wrong default must fail the test, not reach a real provider or the user's own Ollama."""
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    stray_connections = []
    look_up, connect = socket.getaddrinfo, socket.socket.connect

    def check(host, port):
        if host not in ("127.0.0.1", b"127.0.0.1") or port == 11434:
            stray_connections.append((host, port))
            raise ConnectionRefusedError(f"{host}:{port} is not a server of this test")

    def checked_look_up(host, port, *args, **kwargs):
        check(host, port)
        return look_up(host, port, *args, **kwargs)

    def checked_connect(self, address):
        if self.family != socket.AF_UNIX:
            check(*address[:2])
        return connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", checked_look_up)
    monkeypatch.setattr(socket.socket, "connect", checked_connect)
    yield
    assert not stray_connections


@pytest.fixture
def litellm():
    return backend.load()


@pytest.fixture(autouse=True)
def litellm_warning_filter():
    """litellm sets this as it is imported, but pytest resets the filters for each test."""
    warnings.filterwarnings("ignore", message=".*`ReadOnly` qualifier")
