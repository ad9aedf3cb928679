import functools

import pytest

from tests.support.checkouts import Site


@pytest.fixture
def make_site(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "home/.cache"))
    return functools.partial(Site, tmp_path)


@pytest.fixture(params=["required", "off"])
def mode(request):
    """Both with the sandbox and without."""
    return request.param
