"""Reads the merges that an arbiter made. `control.steer` accepts or rejects one."""

from typing import NamedTuple

from coase.config.places import Places
from coase.records.runs import Merge
from coase.service.runs import load_state


class MergePatches(NamedTuple):
    run: str
    merge: Merge
    ours: str  # This and the next are against the common base.
    theirs: str
    result: str  # Against the trunk, in all files: the arbiter writes wherever the code has moved.


def list_merges(places: Places, run: str | None) -> list[Merge]:
    return list(load_state(places, run).merges.values())


def merge_patches(places: Places, run: str | None, id: str) -> MergePatches:
    from coase.git.patches import patch  # Listing merges does not need git.
    from coase.git.repository import Repository

    state, repository = load_state(places, run), Repository(places.root)
    merge = state.find_merge(id)
    commits = merge.base, merge.ours, merge.theirs, merge.result
    base, ours, theirs, result = map(repository.snapshot, commits)
    sides = [patch(base, {merge.path: side.file(merge.path)}) for side in (ours, theirs)]
    return MergePatches(state.run, merge, sides[0], sides[1], repository.patch(ours, result))
