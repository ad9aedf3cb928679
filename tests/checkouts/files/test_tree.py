"""Random changes to a checkout's files are all noticed and undone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from coase.checkouts import disk
from coase.checkouts.files.inotify import InotifyWatcher
from coase.checkouts.files.tree import CheckoutTree
from coase.records.files import File

PATHS = st.lists(st.sampled_from("ab"), min_size=1, max_size=3).map("/".join)
STEPS = st.tuples(st.sampled_from(["write", "remove", "move", "link"]), PATHS, PATHS)


@pytest.mark.parametrize("watched", [True, False])
@settings(derandomize=True, max_examples=60, deadline=None)
@given(rounds=st.lists(st.lists(STEPS, max_size=5), max_size=4))
def test_any_change_is_seen_and_undone(tmp_path_factory, watched, rounds):
    """With the kernel's events, and without them as on macOS."""
    root = tmp_path_factory.mktemp("tree")
    wanted = {"a/a/a": File(b"1"), "a/b": File(b"2"), "b/a": File(b"3")}
    tree = CheckoutTree(root, watch := InotifyWatcher(str(root)))
    if not watched:
        watch.close()
    for path, file in wanted.items():
        tree.put(path, file)
    for steps in rounds:
        assert not tree.changes()
        for step in steps:
            _apply_change(root, *step)
        for path in sorted(tree.changes()):
            tree.put(path, wanted.get(path))
        found = {str(path.relative_to(root)): disk.read(path, 9) for path in root.rglob("*")}
        assert {path: file for path, file in found.items() if file} == wanted
    watch.close()


def _apply_change(root, action, one, other):
    path = root / one
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        match action:
            case "write":
                path.write_text("9")
            case "remove":
                disk.remove(path)
            case "move":
                (root / other).rename(path)
            case "link":
                disk.remove(path)
                path.symlink_to(root / other)
    except OSError:  # The step made no sense there.
        return
