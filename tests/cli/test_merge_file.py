"""`coase merge-file`, called by hand and by git."""

import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.repositories import git, make_repository
from tests.support.sides import both, sides

COASE = str(Path(sys.executable).with_name("coase"))
ADDITIONS = """
       import os
    o+ import re
    t+ import sys
    """
RIVALS = """
    b- LIMIT = 1
    o+ LIMIT = 2
    t+ LIMIT = 3
    """


def merge(folder: Path, *versions: bytes) -> subprocess.CompletedProcess[str]:
    for name, content in zip(("base", "ours", "theirs"), versions, strict=False):
        (folder / name).write_bytes(content)
    command = [COASE, "merge-file", "base", "ours", "theirs", "--path", "m.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def test_the_result_replaces_our_side_and_keeps_its_mode(tmp_path: Path) -> None:
    (tmp_path / "ours").touch(mode=0o700)
    done = merge(tmp_path, *sides(ADDITIONS))
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert (tmp_path / "ours").read_bytes() == both(ADDITIONS)
    assert (tmp_path / "ours").stat().st_mode & 0o777 == 0o700
    assert sorted(file.name for file in tmp_path.iterdir()) == ["base", "ours", "theirs"]


def test_a_conflict_leaves_markers_and_says_why(tmp_path: Path) -> None:
    done = merge(tmp_path, *sides(RIVALS))
    assert done.returncode == 1
    assert done.stderr == "m.py: conflict: both sides changed the same lines.\n"
    marked = "<<<<<<< ours\nLIMIT = 2\n=======\nLIMIT = 3\n>>>>>>> theirs\n"
    assert (tmp_path / "ours").read_text() == marked


def test_a_binary_conflict_leaves_our_side_as_it_was(tmp_path: Path) -> None:
    assert merge(tmp_path, b"\0a", b"\0b", b"\0c").returncode == 1
    assert (tmp_path / "ours").read_bytes() == b"\0b"


def test_a_missing_file_is_bad_usage(tmp_path: Path) -> None:
    done = merge(tmp_path, b"a\n", b"b\n")
    assert done.returncode == 2
    assert "Cannot read theirs" in done.stderr
    assert (tmp_path / "ours").read_bytes() == b"b\n"


def diverge(root: Path, name: str, drawing: str) -> None:
    """Our side on `main` and theirs on `other`, with the driver set up as the manual says."""
    base, ours, theirs = sides(drawing)
    make_repository(root, {name: base, ".gitattributes": "* merge=coase\n"})
    git(root, "config", "merge.coase.driver", f"{shlex.quote(COASE)} merge-file %O %A %B --path %P")
    git(root, "branch", "other")
    for branch, content in (("other", theirs), ("main", ours)):
        git(root, "switch", "--quiet", branch)
        (root / name).write_bytes(content)
        git(root, "commit", "--quiet", "--all", "--message", "Change")


def test_git_merges_through_the_driver(tmp_path: Path) -> None:
    diverge(tmp_path, "my src/é.py", ADDITIONS)
    git(tmp_path, "merge", "--no-edit", "other")
    assert (tmp_path / "my src/é.py").read_bytes() == both(ADDITIONS)
    assert git(tmp_path, "status", "--short") == ""


def test_git_stops_at_the_drivers_conflict(tmp_path: Path) -> None:
    diverge(tmp_path, "m.py", RIVALS)
    with pytest.raises(AssertionError, match="CONFLICT"):
        git(tmp_path, "merge", "--no-edit", "other")
    assert git(tmp_path, "status", "--short") == "UU m.py"
    assert "<<<<<<< ours" in (tmp_path / "m.py").read_text()
