"""The scan sees the files that git would, without running it."""

import os
import random

import pytest

from coase.workspace.exclusions import MAX_FILE_BYTES
from coase.workspace.roots import DefaultCheckOptions, find_root
from coase.workspace.scanner import FileScanner
from tests.support.decisions import write_files
from tests.support.repositories import git

GLOBS = r"""
    * ** */ *.py /a.py a a/ /a/ a/* a/** a/*/ a/**/ **/b a/**/c.py **/b/** ?.py a*y a** a/b *.PY
    [a-b].py [!a].py [z-a].py [[:digit:]]* []] [ \#x #x \!x b/c.py
"""
PATTERNS = [*GLOBS.split(), "a.py  ", "x y"]
NAMES = ["a.py", "c.py", "1", "#x", "!x", "x y", "]", "["]
FILES = [folder + name for folder in ("", "a/", "a/b/", "b/", "b/a/b/") for name in NAMES]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / ".config"))
    return home


def paths(root):
    return sorted(FileScanner(root, DefaultCheckOptions()).paths())


def test_ignore_files_hide_exactly_what_they_hide_from_git(tmp_path):
    write_files(tmp_path, dict.fromkeys(FILES, ""))
    git(tmp_path, "init", "-q")
    rng = random.Random(0)
    for _ in range(150):
        ignores = {
            path: "\r\n".join(rng.choice(["", "", "!"]) + p for p in rng.sample(PATTERNS, 3))
            for path in (".gitignore", "a/.gitignore")
        }
        write_files(tmp_path, ignores)
        listed = git(tmp_path, "ls-files", "-oz", "--exclude-standard").split("\0")[:-1]
        assert paths(tmp_path) == sorted(listed), ignores
        disk = FileScanner(tmp_path, DefaultCheckOptions())
        assert {found for path in FILES for found in disk.paths(path)} == set(listed) & set(FILES)


def test_a_mistyped_global_ignore_path_hides_nothing(tmp_path, home):
    git(tmp_path, "init", "-q")
    write_files(home, {".gitconfig": "[core]\n\texcludesFile = ~.gitignore\n"})
    write_files(tmp_path, {"a": ""})
    assert paths(tmp_path) == ["a"]


def test_other_ways_to_hide_a_file_are_honoured(tmp_path, home):
    git(tmp_path, "init", "-q")
    write_files(home, {".gitconfig": "[core]\n\texcludesFile = ~/hidden\n", "hidden": "mine\n"})
    hiding = {
        ".git/info/exclude": "local\n",
        ".ignore": "plain\n",
        ".gitattributes": "made/** linguist-generated\nmade/kept -linguist-generated\n",
    }
    hidden = ["mine", "local", "plain", "made/a", "env/pyvenv.cfg", "module/.git", "module/a"]
    write_files(tmp_path, hiding | dict.fromkeys([*hidden, "node_modules/a", "made/kept"], ""))
    assert paths(tmp_path) == [".gitattributes", ".ignore", "made/kept"]
    assert list(FileScanner(tmp_path, DefaultCheckOptions()).paths("module/a")) == []


def test_links_and_pipes_are_not_followed(tmp_path):
    write_files(tmp_path, {"a.py": ""})
    (tmp_path / "loop").symlink_to(".")
    (tmp_path / "link.py").symlink_to("a.py")
    os.mkfifo(tmp_path / "pipe.py")
    assert paths(tmp_path) == ["a.py"]


def test_only_an_oversized_text_file_gets_a_skip_reason(tmp_path):
    over = MAX_FILE_BYTES + 1
    write_files(tmp_path, {"at": "x" * MAX_FILE_BYTES, "over": "x" * over, "binary": b"\0" * over})
    disk = FileScanner(tmp_path, DefaultCheckOptions())
    assert len(disk.read("at")) == MAX_FILE_BYTES
    assert disk.read("over") is disk.read("binary") is disk.read("absent") is None
    assert disk.skip_reasons == {"over": "it is over the limit of 2 MiB"}


def test_a_repository_is_the_root_before_any_folder_of_decisions_inside_it(tmp_path):
    write_files(tmp_path, {"package/docs/decisions/a.md": "", "package/src/a.py": ""})
    assert find_root(tmp_path / "package/src") == tmp_path / "package"
    git(tmp_path, "init", "-q")
    assert find_root(tmp_path / "package/src") == tmp_path
