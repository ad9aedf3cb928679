import functools

import pytest

from tests.support.checkouts import ScratchWorkspace
from tests.support.cluster import Cluster, is_isolated

collect_ignore = [] if is_isolated() else ["cluster/with_ray"]


@pytest.fixture(scope="session")
def session_cluster():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(session_cluster):
    session_cluster.reset_to_two_nodes()
    return session_cluster


@pytest.fixture
def address(request):
    """The cluster's address under `python -m tests.support.cluster`, and otherwise empty."""
    if is_isolated() and not request.node.get_closest_marker("local"):
        return request.getfixturevalue("cluster").address
    return ""


@pytest.fixture
def make_workspace(tmp_path, monkeypatch, address):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/.cache"))
    return functools.partial(ScratchWorkspace, tmp_path, address=address)


@pytest.fixture(params=["required", "off"])
def mode(request):
    """Both with the sandbox and without."""
    return request.param
