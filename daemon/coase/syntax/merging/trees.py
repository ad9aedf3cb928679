"""The merge of three syntax trees, made of slices of their text so that nothing is reformatted."""

from dataclasses import replace

from coase.syntax.merging.containers import Container
from coase.syntax.merging.dialect import Role
from coase.syntax.merging.entries import HOLE, Entry, entries
from coase.syntax.merging.layout import lay_out
from coase.syntax.merging.lines import joined, line_regions
from coase.syntax.merging.order import Doubt, Slot, arrange
from coase.syntax.merging.regions import Region, pick

_DEEPEST = 24  # Each level may scan its text again, and takes room on the stack.


def merge_trees(base: Container, ours: Container, theirs: Container) -> bytes:
    """Merge three files by their outermost containers.

    Raises `Doubt` unless there is one plain way to keep what both sides did.
    """
    tops = base, ours, theirs
    frames = (top.source[: top.start] + HOLE + top.source[top.end :] for top in tops)
    return _fill(_merge_text(*frames), [_merge_containers(base, ours, theirs, 0)])


def _merge_containers(base: Container, ours: Container, theirs: Container, depth: int) -> bytes:
    if not _contested(base.text, ours.text, theirs.text):
        return pick(base.text, ours.text, theirs.text)
    slots = arrange(entries(base), entries(ours), entries(theirs))
    if not slots or depth > _DEEPEST:
        raise Doubt
    return lay_out((base, ours, theirs), slots, [_merge_slot(slot, depth) for slot in slots])


def _merge_slot(slot: Slot, depth: int) -> tuple[bytes, bytes]:
    """A member's text, and the comment after it."""
    match slot:
        case Slot(Entry() as base, Entry() as ours, Entry() as theirs):
            tail = _merge_text(base.tail, ours.tail, theirs.tail)
            return _merge_member(base, ours, theirs, depth), tail
        case Slot(None, Entry() as ours, Entry() as theirs):
            return _merge_twins(ours, theirs, depth), _merge_text(b"", ours.tail, theirs.tail)
        case _:
            return slot.entries[0].text, slot.entries[0].tail


def _merge_member(base: Entry, ours: Entry, theirs: Entry, depth: int) -> bytes:
    if not _contested(base.text, ours.text, theirs.text):
        return pick(base.text, ours.text, theirs.text)
    try:
        inner = [_merge_containers(*trio, depth + 1) for trio in _paired(base, ours, theirs)]
        return _fill(_merge_text(base.frame, ours.frame, theirs.frame), inner)
    except Doubt:
        return _merge_text(base.text, ours.text, theirs.text)


def _merge_twins(ours: Entry, theirs: Entry, depth: int) -> bytes:
    """What both sides added. Only lists of imports and of dependencies may differ."""
    if ours.text == theirs.text:
        return ours.text
    is_list = ours.role <= Role.IMPORT or any(b"dependenc" in name.lower() for name in ours.names)
    if not is_list or ours.frame != theirs.frame or len(ours.containers) != 1:
        raise Doubt
    [our_list], [their_list] = ours.containers, theirs.containers
    empty = replace(our_list, end=our_list.start, members=[])
    return _fill(ours.frame, [_merge_containers(empty, our_list, their_list, depth + 1)])


def _paired(*versions: Entry) -> list[tuple[Container, Container, Container]]:
    """The members' containers, paired by position where position can be trusted."""
    if len({tuple(inner.node.type for inner in each.containers) for each in versions}) > 1:
        raise Doubt
    base, ours, theirs = (each.containers for each in versions)
    trios = list(zip(base, ours, theirs, strict=True))
    changed = [trio for trio in trios if len({inner.text for inner in trio}) > 1]
    kinds = [trio[0].node.type for trio in changed]
    if len(set(kinds)) < len(kinds):
        raise Doubt  # Two of a kind have changed, and so may have changed places.
    return trios


def _fill(frame: bytes, containers: list[bytes]) -> bytes:
    first, *rest = frame.split(HOLE)
    if len(rest) != len(containers):
        raise Doubt
    return first + b"".join(inner + after for inner, after in zip(containers, rest, strict=True))


def _merge_text(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    if not _contested(base, ours, theirs):
        return pick(base, ours, theirs)
    merged = joined(line_regions(base + b"\n", ours + b"\n", theirs + b"\n"))
    if merged is None:
        raise Doubt
    return merged.removesuffix(b"\n")


def _contested(base: bytes, ours: bytes, theirs: bytes) -> bool:
    return Region(base, ours, theirs).contested
