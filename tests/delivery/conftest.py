import pytest

from tests.support.viewing import LINES, User


@pytest.fixture
def newcomer(tmp_path, monkeypatch):
    """Their branch has no commit yet."""
    return User(tmp_path / "project", monkeypatch)


@pytest.fixture
def user(newcomer):
    newcomer.commit(
        {"a.txt": LINES, "notes.txt": "notes\n", ".gitignore": ".env\n*.log\n"}, "Start"
    )
    return newcomer
