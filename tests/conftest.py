import socket

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.swarm"]

# Left alone, Hypothesis fails a test that a busy machine has held up.
settings.register_profile("untimed", deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("untimed")


@pytest.fixture(scope="session", autouse=True)
def no_ollama():
    """With no model set, Coase looks for Ollama. It must not find the developer's own."""
    with socket.socket() as deaf, pytest.MonkeyPatch.context() as patch:
        deaf.bind(("127.0.0.1", 0))
        patch.setenv("OLLAMA_HOST", f"127.0.0.1:{deaf.getsockname()[1]}")
        yield
