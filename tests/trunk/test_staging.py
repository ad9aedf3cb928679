"""Agents' files are stored as `git add` would store them, with real git, git-lfs and git-crypt."""

import os
import subprocess

import pytest

from coase.git.repository import Repository
from coase.records.files import SYMLINK, File
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Conflict
from coase.trunk.staging import attributes_of, stage
from tests.support.filters import commit_files, use_git_crypt, use_lfs
from tests.support.repositories import edits, git, head, make_repository

CRYPT = "private/** filter=git-crypt\n"
LFS = "*.bin filter=lfs -text\n"


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    make_repository(tmp_path / "my project")
    return tmp_path / "my project"


def draft_on(root):
    return Draft(head(Repository(root)))


def write(draft, contents, **options):
    staged = stage(draft, edits(contents), **options)
    assert not staged.left_out
    return draft.changed(staged.edits)


def refusal(draft, contents, **options):
    staged = stage(draft, edits(contents), **options)
    assert not staged.edits and staged.left_out.keys() == contents.keys()
    return staged.notes


def check_out(root, draft):
    """Give the user the draft, and see that git finds nothing to convert in it."""
    git(root, "reset", "-q", "--hard", Repository(root).commit(draft.base, draft.edits, "A").commit)
    for path in filter(draft.mode, draft.edits):
        os.utime(root / path, (1, 1))
    assert git(root, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("rules", "autocrlf", "content"),
    [
        ("* text", "false", b"1,2\r\n3\n"),
        ("* text=auto", "false", b"1\r\n"),
        ("* text=auto", "false", b"\0binary\r\n"),
        ("* eol=crlf", "false", b"1\r\n"),
        ("* crlf=input", "false", b"1\r\n"),
        ("", "true", b"1\r\n"),
        ("", "input", b"1\r\n"),
        ("", "false", b"1\r\n"),
        ("* binary", "true", b"1\r\n"),
        ("[attr]mine text\n*.txt mine", "false", b"1\r\n"),
        ("* ident", "false", b"$Id: 0123 $\n"),
        ("*.txt text working-tree-encoding=UTF-16", "false", "é\r\n".encode("utf-16")),
        ("*.txt working-tree-encoding=ISO-8859-1", "false", b"\xe9\n"),
    ],
)
def test_a_commands_file_is_stored_as_git_add_stores_it(root, rules, autocrlf, content):
    path = "a b/-é.txt"
    git(root, "config", "core.autocrlf", autocrlf)
    commit_files(root, {"a b/.gitattributes" if "[" not in rules else ".gitattributes": rules})
    draft = write(draft_on(root), {path: content}, from_checkout=True)
    commit_files(root, {path: content})
    assert draft.file(path) == draft_on(root).file(path)


def test_a_file_committed_with_crlf_keeps_it_under_text_auto(root):
    commit_files(root, {"old": "1\r\n"})
    commit_files(root, {".gitattributes": "* text=auto\n"})
    assert write(draft_on(root), {"old": "2\r\n"}).file("old") == File(b"2\r\n")


def test_a_link_is_not_converted(root):
    commit_files(root, {".gitattributes": "link filter=missing\n"})
    assert write(draft_on(root), {"link": File(b"a", SYMLINK)}).file("link").content == b"a"


def test_a_tools_text_reaches_the_user_and_a_checkout_in_the_paths_encoding(root):
    rules = "*.ps1 working-tree-encoding=UTF-16LE eol=crlf\n*.txt working-tree-encoding=latin1\n"
    commit_files(root, {".gitattributes": rules})
    draft = write(draft_on(root), {"a.ps1": "é\n", "b.txt": "é\n"})
    expected = {"a.ps1": "é\r\n".encode("utf-16-le"), "b.txt": b"\xe9\n"}
    assert attributes_of(draft).checked_out(draft.paths()) == edits(expected)
    check_out(root, draft)
    assert {path: (root / path).read_bytes() for path in expected} == expected
    assert "latin1 lacks" in refusal(draft, {"c.txt": "→\n"})
    assert "cannot convert" in refusal(draft, {"c.ps1": b"odd"}, from_checkout=True)


def test_lfs_keeps_the_content_and_the_draft_a_pointer(root):
    use_lfs(root)
    commit_files(root, {".gitattributes": LFS, "old.bin": "short"})
    large = os.urandom(5000)
    draft = write(draft_on(root), {"old.bin": large, "new/a.bin": "new"})
    pointer = draft.file("old.bin").content
    assert pointer.startswith(b"version https://git-lfs") and pointer.endswith(b"size 5000\n")
    assert "pointer" in refusal(draft, {"old.bin": pointer.replace(b"5000", b"5001")})
    assert "GitHub token" in refusal(draft, {"key.bin": "ghp_" + "a1B2" * 9})
    check_out(root, draft)
    assert (root / "old.bin").read_bytes() == large


def test_git_crypt_encrypts_new_files_and_agents_cannot_spoil_old_ones(root):
    use_git_crypt(root)
    commit_files(root, {".gitattributes": CRYPT, "private/rent": "rent is 900\n"})
    draft = write(
        write(draft_on(root), {"private/pay": "pay is 1\n"}), {"private/pay": "pay is 2\n"}
    )
    own, old = (draft.file(f"private/{name}").content for name in ("pay", "rent"))
    assert own.startswith(b"\0GITCRYPT")
    for spoiled in ({"private/rent": "guessed\n"}, {"private/pay": own + b"appended\n"}):
        assert "only the user can change it" in refusal(draft, spoiled)
    assert not attributes_of(draft).checked_out(draft.paths())

    check_out(root, write(draft, {"private/rent": None, "private/moved": old}))
    assert (root / "private/pay").read_text() == "pay is 2\n"
    assert (root / "private/moved").read_text() == "rent is 900\n"


def test_a_file_that_its_filter_only_tidies_can_be_edited(root):
    commit_files(root, {"a.nb": "code\nout: 1\n"})
    commit_files(root, {".gitattributes": "*.nb filter=strip\n"})
    git(root, "config", "filter.strip.clean", "grep -v out:")
    assert write(draft_on(root), {"a.nb": "new\nout: 2\n"}).file("a.nb") == File(b"new\n")


@pytest.mark.parametrize("command", [None, "false", "no-such-program", "sh filter.sh"])
def test_a_filter_that_is_missing_or_fails_stores_nothing(root, command):
    script = f"touch '{root}/ran'; cat"
    commit_files(root, {".gitattributes": CRYPT})
    if command:
        git(root, "config", "filter.git-crypt.clean", command)
    draft = write(draft_on(root), {"filter.sh": script})
    assert "git-crypt" in refusal(draft, {"private/pay": "pay is 1\n"})
    assert not (root / "ran").exists()


def test_a_filter_that_hangs_is_stopped(root, monkeypatch):
    monkeypatch.setattr("coase.git.attributes._FILTER_SECONDS", 0.1)
    commit_files(root, {".gitattributes": CRYPT})
    git(root, "config", "filter.git-crypt.clean", "sleep 600")
    assert "did not end" in refusal(draft_on(root), {"private/pay": "1"})


@pytest.mark.parametrize(
    "change",
    [
        {".gitattributes": None},
        {".gitattributes": "* text=auto\n"},
        {".gitattributes": f"#{CRYPT}"},
        {"private/.gitattributes": "* !filter\n"},
        {".gitattributes": f"{CRYPT}private/* filter=\n"},
    ],
)
def test_an_agent_cannot_lift_a_filter(root, change):
    commit_files(root, {".gitattributes": CRYPT})
    refusal(draft_on(root), change | {"private/pay": "pay is 1\n"})


def test_files_follow_rules_that_the_agent_adds_later(root):
    use_lfs(root)
    commit_files(root, {"old.bin": "old"})
    draft = write(draft_on(root), {"a.csv": "1\r\n", "a.bin": "a"})
    assert "a.csv cannot follow" in refusal(draft, {".gitattributes": "*.csv filter=missing\n"})
    draft = write(draft, {".gitattributes": f"*.csv text\n{LFS}"})
    assert draft.edits.keys() == {".gitattributes", "a.csv", "a.bin", "old.bin"}
    check_out(root, draft)


def test_files_follow_rules_that_land_meanwhile(root):
    draft = write(draft_on(root), {"private/pay": "pay is 1\n", "a.csv": "1\r\n"})
    commit_files(root, {".gitattributes": f"*.csv text\n{CRYPT}"})
    locked = rebase(draft, draft_on(root).base)
    assert isinstance(locked, Conflict) and "private/pay" not in locked.partial.edits

    use_git_crypt(root)
    draft = Draft(Repository(root).snapshot(draft.base.commit), draft.edits)
    check_out(root, rebase(draft, draft_on(root).base).draft)
    assert "pay is" not in git(root, "show", "HEAD:private/pay")
    assert (root / "private/pay").read_text() == "pay is 1\n"


def test_rules_that_are_in_no_commit_count(root, tmp_path):
    (tmp_path / "config/git").mkdir(parents=True)
    (tmp_path / "config/git/ignore").write_text(".idea/\n")
    (tmp_path / "config/git/attributes").write_text("a filter=missing\n")
    (root / ".git/info/attributes").write_text("b filter=missing\n")
    (root / ".git/info/exclude").write_text("notes\n")
    refusal(draft_on(root), dict.fromkeys(["a", "b", ".idea/c", "sub/notes"], "text"))


def test_only_new_files_are_ignored(root):
    commit_files(root, {"tracked.log": "1"})
    draft = write(draft_on(root), {"tracked.log": "2", "early.log": "1"})
    staged = stage(draft, edits({".gitignore": "*.log\n!keep.log\n"}))
    assert "git ignores it" in staged.notes and "early.log" in staged.notes
    draft = write(draft.changed(staged.edits), {"tracked.log": "3", "keep.log": "1"})
    assert draft.edits.keys() == {".gitignore", "tracked.log", "keep.log"}


def test_ordinary_files_start_no_process(root, monkeypatch):
    commit_files(root, {".gitattributes": "* text=auto\n*.png binary\n"})
    draft = write(draft_on(root), {"first": "reads the configuration\n"})
    monkeypatch.delattr(subprocess, "Popen")
    draft = write(draft, {"src/a.py": "a = 1\n"})
    assert not attributes_of(draft).checked_out(draft.paths())
