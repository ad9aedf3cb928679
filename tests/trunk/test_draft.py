import pytest

from coase.records.files import EXECUTABLE, SUBMODULE, SYMLINK, File
from coase.trunk.draft import Draft
from tests.support.repositories import edits, git, head, make_repository

FILES = {
    "a.txt": "a\n",
    "src/b.txt": "b\n",
    "link": File(b"src", SYMLINK),
    "vendor": File(b"1" * 40, SUBMODULE),
}


@pytest.fixture
def repository(tmp_path):
    return make_repository(tmp_path, FILES)


@pytest.fixture
def draft(repository):
    return Draft(head(repository))


def test_edits_override_the_base_and_leave_the_old_draft_unchanged(draft):
    edited = draft.changed(edits({"a.txt": None, "src/c.txt": "c\n"}))

    assert sorted(edited.paths()) == ["link", "src/b.txt", "src/c.txt", "vendor"]
    assert sorted(edited.paths("src")) == ["src/b.txt", "src/c.txt"]
    assert (edited.file("a.txt"), edited.file("src/c.txt")) == (None, File(b"c\n"))
    assert draft.file("a.txt") == File(b"a\n")


def test_an_edit_that_restores_the_base_is_no_edit(draft):
    edited = draft.changed(edits({"a.txt": "other\n", "new": "x"}))

    restored = edited.changed(edits({"a.txt": "a\n", "new": None}))

    assert restored.edits == {}
    assert restored.fingerprint == draft.fingerprint != edited.fingerprint


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ({"src": "x"}, "`src` is a folder"),
        ({"a.txt/deep/x": "x"}, "`a.txt` is a file"),
        ({"link/x": "x"}, "`link` is a symbolic link"),
        ({"vendor/x": "x"}, "`vendor` is a submodule"),
        ({"new": "x", "new/x": "x"}, "`new` is a"),
    ],
)
def test_a_file_cannot_go_where_git_could_not_store_it(draft, contents, message):
    with pytest.raises(ValueError, match=message):
        draft.changed(edits(contents))


def test_a_file_and_a_folder_can_trade_places(repository, draft):
    swapped = draft.changed(edits({"src": "x", "src/b.txt": None, "a.txt": None, "a.txt/x": "y"}))

    commit = repository.commit(draft.base, swapped.edits, "Swap").commit

    assert git(repository.root, "rev-parse", f"{commit}^{{tree}}") == swapped.fingerprint
    with pytest.raises(ValueError, match="`src` is a"):
        swapped.changed(edits({"src/b.txt": "b\n"}))


def test_differences_turn_one_draft_into_another_across_bases(repository, draft):
    later = repository.commit(draft.base, edits({"a.txt": "2\n", "same": "s"}), "Later")
    old = draft.changed(edits({"same": "s", "scratch": "x"}))
    new = Draft(later).changed({"src/b.txt": File(b"b\n", EXECUTABLE)})

    differences = new.differences(old)

    assert sorted(differences) == ["a.txt", "scratch", "src/b.txt"]
    assert old.changed(differences).fingerprint == new.fingerprint


def test_the_patch_shows_the_edits(draft):
    patch = draft.changed(edits({"a.txt": "z\n", "image": b"\0\1"})).patch()

    assert "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-a\n+z\n" in patch
    assert "Binary files /dev/null and b/image differ" in patch
