import tempfile
import weakref
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.git import pack
from coase.git.objects import ObjectStore
from coase.git.repository import Repository
from coase.records.errors import CoaseError
from coase.records.files import EXECUTABLE, SUBMODULE, SYMLINK, File
from tests.support.repositories import assert_sound, edits, git, head, make_repository

ODD_FILES = {
    "run.sh": File(b"#!/bin/sh\n", EXECUTABLE),
    "link": File(b"run.sh", SYMLINK),
    "vendor/lib": File(b"1234567890" * 4, SUBMODULE),
    "empty": File(b""),
    "a.b": File(b"sorts before the folder\n"),
    "a/b": File(b"\0\xff binary"),
    "a0": File(b"sorts after the folder\n"),
    "caf\udce9 \u00e9.txt": File(b"a name that is not UTF-8\n"),
}


def test_every_kind_of_file_is_read_back_as_it_was_committed(tmp_path):
    repository = make_repository(tmp_path)
    commit = repository.commit(head(repository), ODD_FILES, "Add").commit

    snapshot = Repository(tmp_path).snapshot(commit)

    assert {path: snapshot.file(path) for path in snapshot.paths()} == ODD_FILES
    assert [snapshot.size(path) for path in ("run.sh", "vendor/lib", "a")] == [10, 0, 0]
    listed = git(tmp_path, "ls-tree", "-rz", "--name-only", commit)
    assert list(snapshot.paths()) == listed.split("\0")[:-1]
    assert [snapshot.file(path) for path in ("a", "a/", "a.b/c", "", "no/such")] == [None] * 5
    assert_sound(tmp_path)


def test_a_commit_needs_no_identity_and_runs_no_hook_or_signer(tmp_path):
    repository = make_repository(tmp_path, {"a": "1"})
    git(tmp_path, "config", "commit.gpgsign", "true")
    git(tmp_path, "config", "core.logAllRefUpdates", "always")
    for name in ("pre-commit", "reference-transaction"):
        hook = tmp_path / ".git/hooks" / name
        hook.write_text("#!/bin/sh\nexit 1\n")
        hook.chmod(0o755)

    made = repository.commit(head(repository), edits({"a": "2"}), "Nul \0 \ud800", "refs/coase/x")

    assert repository.resolve("refs/coase/x") == made.commit
    assert git(tmp_path, "status", "--porcelain") == ""
    assert_sound(tmp_path)


_STARTS = ["", "d/", "d/e/", "d.x/", "d/-", "d/" + "long" * 60]
_PATHS = st.builds("{}{}".format, st.sampled_from(_STARTS), st.integers(0, 300))
_FILES = st.none() | st.builds(File, st.binary(max_size=2), st.sampled_from([0o100644, EXECUTABLE]))


@settings(derandomize=True, deadline=None, max_examples=20, database=None)
@given(st.lists(st.dictionaries(_PATHS, _FILES, max_size=60), min_size=1, max_size=8))
def test_any_series_of_edits_gives_the_trees_and_differences_that_git_sees(series):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        git(root, "init", "--quiet")
        batch = Repository(root).batch()
        expected = {f"d/{number}": File(b"old") for number in range(0, 300, 2)}
        first = last = batch.commit(None, expected, "First")
        for step in series:
            last = batch.commit(last, step, "Step")
            expected = {path: file for path, file in (expected | step).items() if file}
        batch.write("refs/heads/x")

        stored = Repository(root).snapshot(last.commit)
        assert {path: stored.file(path) for path in stored.paths()} == expected
        changed = git(root, "diff", "--name-only", "--no-renames", first.commit, last.commit)
        assert last.changed_since(first) == stored.changed_since(first) == sorted(changed.split())
        assert_sound(root)


def test_commits_to_a_huge_folder_are_stored_as_small_deltas(tmp_path):
    repository = make_repository(tmp_path, {f"{number}.txt": "" for number in range(3000)})
    batch, tip = repository.batch(), head(repository)
    for number in range(120):
        tip = batch.commit(tip, edits({f"{number * 31}.txt": str(number)}), "Edit")
    batch.write("refs/heads/x")

    assert batch.pack.size < 10 * len(tip.root.data())
    assert git(tmp_path, "show", f"{tip.commit}:{119 * 31}.txt") == "119"
    assert_sound(tmp_path)


def test_a_huge_folder_can_be_added_and_deleted_within_a_batch(tmp_path):
    batch, tip = make_repository(tmp_path).batch(), None
    for content in ("old", None, "new", None):
        tip = batch.commit(tip, edits({f"d/{number}": content for number in range(100)}), "Step")
    batch.write("refs/heads/x")

    assert git(tmp_path, "show", f"{tip.commit}~:d/99") == "new"
    assert_sound(tmp_path)


def test_a_delta_can_copy_more_than_one_instruction_holds(tmp_path, monkeypatch):
    monkeypatch.setattr(pack, "_MAX_COPY", 1000)
    batch = make_repository(tmp_path).batch()
    tip = batch.commit(None, edits({f"{number}.txt": "" for number in range(300)}), "Add")
    tip = batch.commit(tip, edits({"150.txt": "new"}), "Edit")
    batch.write("refs/heads/x")

    assert git(tmp_path, "show", f"{tip.commit}:150.txt") == "new"
    assert_sound(tmp_path)


def test_deleting_the_last_file_removes_its_folders(tmp_path):
    repository = make_repository(tmp_path, {"a/b/c": "1"})

    emptied = repository.commit(head(repository), {"a/b/c": None}, "Delete")

    assert emptied.tree == git(tmp_path, "hash-object", "-t", "tree", "--stdin", input=b"")


def test_a_name_cannot_be_both_file_and_folder(tmp_path):
    repository = make_repository(tmp_path, {"a/b": "1"})

    with pytest.raises(ValueError, match="both a file and a folder"):
        repository.commit(head(repository), edits({"a": "2"}), "Clash")


def test_parents_merge_base_and_ancestry(tmp_path):
    repository = make_repository(tmp_path)
    base = head(repository)
    left, right = (repository.commit(base, edits({name: ""}), name).commit for name in "lr")
    unrelated = repository.commit(None, {}, "Unrelated").commit

    assert repository.parents(left) == [base.commit]
    assert repository.merge_base(left, right) == base.commit
    assert repository.merge_base(left, unrelated) is None
    assert repository.is_ancestor(base.commit, left)
    assert repository.is_ancestor(left, left)
    assert not repository.is_ancestor(left, right)
    assert repository.resolve("refs/heads/nothing") is None


def test_git_can_apply_a_patch(tmp_path):
    before = {"a b.txt": "1\n2\n", "gone": "x\n", "tool": "t\n", "both": "1\n", "void": ""}
    repository = make_repository(tmp_path, before)
    after = {
        "a b.txt": "1\n3",
        "gone": None,
        "void": None,
        "tool": File(b"t\n", EXECUTABLE),
        "both": File(b"2\n", EXECUTABLE),
        "new/empty": "",
        "new/\u00e9": "--- text\n",
        "link": File(b"tool", SYMLINK),
    }
    new = repository.commit(head(repository), edits(after), "Change")

    git(tmp_path, "apply", "--index", input=repository.patch(head(repository), new).encode())

    assert git(tmp_path, "write-tree") == new.tree


def test_a_linked_worktree_shares_the_main_objects(tmp_path):
    main = make_repository(tmp_path / "main", {"a": "1"})
    git(main.root, "worktree", "add", "--quiet", str(tmp_path / "linked"))
    linked = Repository(tmp_path / "linked")

    linked.commit(head(linked), edits({"a": "2"}), "Edit", "refs/coase/x")

    assert git(main.root, "show", "refs/coase/x:a") == "2"


def test_a_lock_left_by_a_killed_daemon_is_removed_but_a_users_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("coase.git.repository._LOCK_PAUSES", (0,))
    repository = make_repository(tmp_path)
    commit = head(repository).commit
    (tmp_path / ".git/refs/coase").mkdir()
    (tmp_path / ".git/refs/coase/x.lock").touch()
    (tmp_path / ".git/refs/heads/x.lock").touch()

    repository.set_ref("refs/coase/x", commit)

    assert repository.resolve("refs/coase/x") == commit
    with pytest.raises(OSError, match="lock"):
        repository.set_ref("refs/heads/x", commit)


def test_a_sha256_repository_gives_a_clear_error(tmp_path):
    git(tmp_path, "init", "--quiet", "--object-format=sha256")

    with pytest.raises(CoaseError, match="needs SHA-1"):
        Repository(tmp_path)


def test_history_stops_where_a_shallow_clone_does_even_in_a_linked_worktree(tmp_path):
    origin = make_repository(tmp_path / "origin")
    git(origin.root, "commit", "--quiet", "--allow-empty", "--message=Second")
    git(tmp_path, "clone", "--quiet", "--depth=1", origin.root.as_uri(), "clone")
    git(tmp_path / "clone", "worktree", "add", "--quiet", str(tmp_path / "linked"))
    linked = Repository(tmp_path / "linked")
    base = head(linked)
    left, right = (linked.commit(base, edits({name: ""}), name).commit for name in "lr")

    assert linked.merge_base(left, right) == base.commit
    assert not linked.is_ancestor(left, right)


def test_a_missing_object_in_a_partial_clone_suggests_refetching(tmp_path):
    origin = make_repository(tmp_path / "origin", {"a": "1"})
    git(origin.root, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", origin.root.as_uri(), "clone")
    clone = Repository(tmp_path / "clone")

    with pytest.raises(CoaseError, match="git fetch --refetch --no-filter"):
        head(clone).file("a")

    git(clone.root, "fetch", "--refetch", "--no-filter")
    assert head(clone).file("a") == File(b"1")


def test_reopening_frees_the_old_libgit2_handle_at_once(tmp_path):
    objects = ObjectStore(make_repository(tmp_path).root)
    old = weakref.ref(objects.libgit2)

    objects.reopen()

    assert old() is None
