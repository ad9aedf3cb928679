import subprocess

import pytest

from coase.delivery.origin import capture_origin, staged_versions, uncommitted_paths
from coase.git.repository import Repository
from coase.records.errors import CoaseError
from tests.support.repositories import assert_sound, git


def start(user, include_dirty=True, here=False):
    return capture_origin(Repository(user.root), include_dirty=include_dirty, here=here)


def stop_in_a_rebase(user):
    user.git("switch", "-qc", "side")
    user.commit({"a.txt": "side\n"})
    user.git("switch", "-q", "main")
    user.commit({"a.txt": "main\n"})
    assert subprocess.run(["git", "rebase", "side"], capture_output=True).returncode


def test_a_clean_tree_starts_at_head(user):
    origin = start(user)
    head = user.git("rev-parse", "HEAD")
    assert (origin.branch, origin.head, origin.base, origin.included) == ("main", head, head, ())


def test_changes_that_are_left_out_are_listed(user):
    user.write({"a.txt": "edited\n", "dir/né w.txt": "new\n", ".env": "ignored\n"})
    origin = start(user, include_dirty=False)
    assert origin.base == origin.head
    assert list(origin.left_out) == uncommitted_paths(user.root) == ["a.txt", "dir/né w.txt"]


def test_including_changes_touches_nothing_of_the_users(user):
    user.write({"notes.txt": "stashed\n"})
    user.git("stash", "-q")
    user.write({"a.txt": "staged\n"})
    user.git("add", "a.txt")
    user.write({"a.txt": "edited\n", "notes.txt": None, "new.txt": "new\n", ".env": "secret\n"})
    before, index = user.snapshot(), (user.root / ".git/index").read_bytes()

    origin = start(user)

    assert (user.root / ".git/index").read_bytes() == index and user.snapshot() == before
    assert origin.included == ("a.txt", "new.txt", "notes.txt")
    assert user.git("show", f"{origin.base}:a.txt") == "edited"
    assert user.git("rev-parse", f"{origin.base}^") == origin.head
    [staged] = staged_versions(Repository(user.root), origin)
    assert user.git("show", f"{staged}:a.txt") == "staged"


def test_included_changes_pass_through_filters_and_line_ending_rules(user):
    user.git("config", "core.autocrlf", "true")
    user.git("config", "filter.shout.clean", "tr a-z A-Z")
    user.write(
        {".gitattributes": "*.big filter=shout\n", "x.big": "quiet\n", "b.txt": "1\r\n2\r\n"}
    )
    base = Repository(user.root).snapshot(start(user).base)
    assert (base.file("x.big").content, base.file("b.txt").content) == (b"QUIET\n", b"1\n2\n")


def test_no_identity_key_or_hook_is_needed(user, monkeypatch):
    user.git("config", "commit.gpgSign", "true")
    user.git("config", "user.useConfigOnly", "true")
    user.hook("post-index-change", "touch hooked")
    for name in ("AUTHOR_NAME", "AUTHOR_EMAIL", "COMMITTER_NAME", "COMMITTER_EMAIL"):
        monkeypatch.delenv(f"GIT_{name}")
    user.write({"new.txt": "new\n"})
    assert start(user).included == ("new.txt",) and user.read("hooked") is None


@pytest.mark.parametrize("include_dirty", [False, True])
def test_an_unborn_branch_gets_a_root_commit_and_stays_unborn(new_user, include_dirty):
    new_user.write({"SPEC.md": "Build.\n"})
    origin = start(new_user, include_dirty)
    assert (origin.branch, origin.head) == ("main", None)
    assert new_user.git("ls-tree", "--name-only", origin.base) == "SPEC.md" * include_dirty
    assert new_user.git("branch") == "" and new_user.status == ["?? SPEC.md"]
    assert_sound(new_user.root)


def test_a_repository_inside_is_left_out(user):
    git(user.root, "init", "-q", "inner")
    user.write({"inner/x": "x\n", "new.txt": "new\n"})
    origin = start(user)
    assert (origin.included, origin.left_out) == (("new.txt",), ("inner/",))


def test_in_a_rebase_only_what_cannot_work_is_refused(user):
    stop_in_a_rebase(user)
    with pytest.raises(CoaseError, match="rebase is in progress"):
        start(user, include_dirty=False, here=True)
    with pytest.raises(CoaseError, match=r"conflicts in a\.txt"):
        start(user)
    assert start(user, include_dirty=False).branch is None


def test_a_branch_named_coase_is_refused_with_the_fix(user):
    user.git("branch", "coase")
    with pytest.raises(CoaseError, match="git branch -m coase"):
        start(user)
