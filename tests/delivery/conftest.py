import pytest

from tests.support.user_repository import LINES, GitUser


@pytest.fixture
def new_user(tmp_path, monkeypatch):
    """A user whose branch has no commit yet."""
    return GitUser(tmp_path / "project", monkeypatch)


@pytest.fixture
def user(new_user):
    new_user.commit(
        {"a.txt": LINES, "notes.txt": "notes\n", ".gitignore": ".env\n*.log\n"}, "Start"
    )
    return new_user
