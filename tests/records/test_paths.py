import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.records.paths import matches, may_overlap, repo_path


@pytest.mark.parametrize(
    ("glob", "selected", "not_selected"),
    [
        ("src", "src/a/b.py", "srcs/a.py"),
        ("./src/", "src/a.py", "lib/src/a.py"),
        ("*.py", "a.py", "src/a.py"),
        ("**/*.py", "a.py", "a.pyc"),
        ("src/**/test_?.py", "src/x/y/test_a.py", "src/test_ab.py"),
        ("*.{js,ts}", "a.ts", "a.tsx"),
        ("v[0-9].txt", "v7.txt", "vx.txt"),
        ("app/[id]/*.tsx", "app/[id]/page.tsx", "app/x/page.tsx"),
    ],
)
def test_what_a_glob_selects(glob, selected, not_selected):
    assert matches(selected, [glob])
    assert not matches(not_selected, [glob])


@settings(derandomize=True, max_examples=400)
@given(st.text("ab/*?[]{},!-^\\.&~|", min_size=1, max_size=10))
def test_any_text_is_a_glob_that_selects_its_own_name(glob):
    assert matches(glob, [glob])
    assert matches("unrelated", [glob]) in (True, False)


def test_scopes_overlap_when_one_lies_within_another():
    assert may_overlap(["src/storage/**"], ["src/storage/rows.py", "docs"])
    assert may_overlap(["src/a/*.py"], ["src"])
    assert not may_overlap(["src/a/**"], ["src/b/**"])


@pytest.mark.parametrize(
    "path",
    ["", ".", "/etc/passwd", "a/../../b", ".git/config", "a/.Git/x", ".git ./x", "GIT~1/x",
     ".g\u200cit/x", ".git::$INDEX_ALLOCATION/x", "a\\.git\\x", "a\0b", "a\nb", "x" * 256],
)  # fmt: skip
def test_a_path_cannot_leave_the_repository_or_enter_gits_folder(path):
    with pytest.raises(ValueError, match=r"path|git|control|longer"):
        repo_path(path)


def test_a_path_is_normalised():
    assert repo_path("./src//설계 노트/.gitignore") == "src/설계 노트/.gitignore"
