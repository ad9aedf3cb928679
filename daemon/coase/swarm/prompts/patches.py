"""Fits a change into a reviewer's prompt, so that no file is left out without its name."""

from typing import NamedTuple

from coase.checkouts.ecosystems.registry import is_lock_file
from coase.git.patches import patch
from coase.records.paths import is_test_path
from coase.records.text import abridge
from coase.trunk.draft import Draft


class ShownPatch(NamedTuple):
    text: str
    left_out: list[str]  # The files for which there was no room.


def patch_to_review(draft: Draft, limit: int) -> ShownPatch:
    """Whole files' diffs, the tests' last. Lock files are only named, since programs write them."""
    shown, left_out, room = [], [], limit
    for path in sorted(draft.edits, key=lambda path: (is_test_path(path), path)):
        if is_lock_file(path):
            text = f"{path} changed too.\n"
        else:  # Not all of the room, so that one huge file cannot hide the rest.
            text = abridge(patch(draft.base, {path: draft.edits[path]}), limit * 3 // 4)
        if len(text) <= room:
            shown.append(text)
            room -= len(text)
        else:
            left_out.append(path)
    return ShownPatch("".join(shown), left_out)
