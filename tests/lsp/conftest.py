import pytest

from tests.support.sample_project import sample_project


@pytest.fixture
def open_project(tmp_path, monkeypatch, request):
    def open_it(**options):
        manager = sample_project(tmp_path, **options)
        project = manager.__enter__()
        request.addfinalizer(lambda: manager.__exit__(None, None, None))
        for name, value in project.shell.environ.items():
            monkeypatch.setenv(name, value)
        return project

    return open_it
