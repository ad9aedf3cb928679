import pytest

from tests.support.turnstile import turnstile


@pytest.fixture
def open_project(tmp_path, monkeypatch, request):
    def open_it(**options):
        manager = turnstile(tmp_path, **options)
        project = manager.__enter__()
        request.addfinalizer(lambda: manager.__exit__(None, None, None))
        for name, value in project.shell.environ.items():
            monkeypatch.setenv(name, value)
        return project

    return open_it
