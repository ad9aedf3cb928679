import pytest

from coase.records.files import EXECUTABLE, SYMLINK, File
from coase.trunk.draft import Draft
from coase.trunk.merging import rebase
from coase.trunk.outcomes import Conflict, Rebased
from tests.support.repositories import edits, head, make_repository

TEXT = "".join(f"line {number}\n" for number in range(20))
TOP, BOTTOM = "top\n" + TEXT, TEXT + "bottom\n"
BOTH = "top\n" + BOTTOM


@pytest.fixture
def rebase_over(tmp_path):
    """Rebase a draft with `theirs` onto a trunk that has gained `ours`."""

    def rebase_over(base, ours, theirs):
        repository = make_repository(tmp_path, base)
        tip = repository.commit(head(repository), edits(ours), "Ours")
        return rebase(Draft(head(repository)).changed(edits(theirs)), tip)

    return rebase_over


def files(draft):
    return {path: draft.file(path) for path in draft.paths()}


MERGES = {
    "other paths": ({"b": "1"}, {"c": "2"}, {"a": TEXT, "b": "1", "c": "2"}, "none"),
    "other lines": ({"a": TOP}, {"a": BOTTOM}, {"a": BOTH}, "clean"),
    "the same edit": ({"a": TOP}, {"a": TOP}, {"a": TOP}, "none"),
    "both delete": ({"a": None}, {"a": None}, {}, "none"),
    "both add, one empty": ({"b": ""}, {"b": "1"}, {"a": TEXT, "b": "1"}, "none"),
    "mode and content": (
        {"a": File(TEXT.encode(), EXECUTABLE)},
        {"a": TOP},
        {"a": File(TOP.encode(), EXECUTABLE)},
        "none",
    ),
    "the trunk renames": ({"a": None, "b": TEXT}, {"a": TOP}, {"b": TOP}, "none"),
    "the trunk renames and edits": ({"a": None, "b": TOP}, {"a": BOTTOM}, {"b": BOTH}, "clean"),
    "the draft renames and edits": ({"a": TOP}, {"b": BOTTOM, "a": None}, {"b": BOTH}, "clean"),
    "the same rename": ({"a": None, "b": TOP}, {"b": BOTTOM, "a": None}, {"b": BOTH}, "clean"),
    "into a package": ({"a": None, "a/x": TOP}, {"a": BOTTOM}, {"a/x": BOTH}, "clean"),
}


@pytest.mark.parametrize(("ours", "theirs", "result", "merge"), MERGES.values(), ids=MERGES)
def test_both_sides_are_kept(rebase_over, ours, theirs, result, merge):
    rebased = rebase_over({"a": TEXT}, ours, theirs)

    assert isinstance(rebased, Rebased)
    assert (files(rebased.draft), rebased.merge) == (edits(result), merge)


CLASHES = {
    "the same lines": ({"a": "1\n" + TEXT}, {"a": TOP}, "a", "both sides"),
    "edit against delete": ({"a": TOP}, {"a": None}, "a", "this change deleted `a`"),
    "delete against edit": ({"a": None}, {"a": TOP}, "a", "the trunk deleted `a`"),
    "add against add": ({"b": "1"}, {"b": "2"}, "b", "both sides added it"),
    "binary": ({"a": b"\0" + TOP.encode()}, {"a": BOTTOM}, "a", "binary"),
    "link against edit": ({"a": File(b"b", SYMLINK)}, {"a": TOP}, "a", "symbolic link"),
    "file against folder": ({"b/c": "1"}, {"b": "2"}, "b", "`b` is a folder"),
    "folder against file": ({"b": "1"}, {"b/c": "2"}, "b/c", "`b` is a file"),
    "rename against delete": ({"a": None, "b": TEXT}, {"a": None}, "a", "renamed `a` to `b`"),
    "two renames": ({"a": None, "b": TEXT}, {"a": None, "c": TEXT}, "a", "renamed `a` to `c`"),
    "two candidate renames": ({"a": None, "b": TOP, "c": BOTTOM}, {"a": TOP}, "a", "deleted"),
    "a dissimilar new file": ({"a": None, "b": "line 0\n"}, {"a": TOP}, "a", "deleted"),
    "the same lines, renamed": ({"a": None, "b": "1\n" + TEXT}, {"a": TOP}, "b", "renamed"),
}


@pytest.mark.parametrize(("ours", "theirs", "path", "reason"), CLASHES.values(), ids=CLASHES)
def test_a_clash_keeps_the_tips_side_and_the_rest_merges(rebase_over, ours, theirs, path, reason):
    conflict = rebase_over({"a": TEXT, "z": TEXT + "z"}, ours, theirs | {"z": "changed"})

    assert isinstance(conflict, Conflict)
    [clash] = conflict.clashes
    assert clash.path == path
    assert reason in clash.reason
    assert conflict.partial.file(path) == conflict.tip.file(path) == clash.ours
    assert conflict.partial.file("z") == File(b"changed")
    assert conflict.partial.obstacles() == {}


def test_a_clash_has_all_three_sides(rebase_over):
    [clash] = rebase_over({"a": "base\n"}, {"a": "tip\n"}, {"a": "draft\n"}).clashes

    assert (clash.base, clash.ours, clash.theirs) == tuple(
        map(File, [b"base\n", b"tip\n", b"draft\n"])
    )


def test_a_rename_does_not_overwrite_what_the_trunk_put_at_the_new_name(rebase_over):
    conflict = rebase_over({"a": TEXT}, {"a": TOP, "b": "unrelated\n"}, {"a": None, "b": TEXT})

    assert {clash.path for clash in conflict.clashes} == {"a", "b"}
    assert conflict.partial.edits == {}


def test_a_file_that_the_trunk_edited_blocks_the_folder_that_replaces_it(rebase_over):
    conflict = rebase_over({"a": TEXT}, {"a": TOP}, {"a": None, "a/x": "new\n"})

    assert {clash.path for clash in conflict.clashes} == {"a", "a/x"}
    assert conflict.partial.edits == {}
