import socket

import pytest

pytest_plugins = ["tests.support.swarm"]


@pytest.fixture(scope="session", autouse=True)
def no_ollama():
    """With no model set, Coase looks for Ollama. It must not find the developer's own."""
    with socket.socket() as deaf, pytest.MonkeyPatch.context() as patch:
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("OLLAMA_HOST", f"127.0.0.1:{deaf.getsockname()[1]}")
        yield
