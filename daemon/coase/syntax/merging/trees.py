"""Merges three syntax trees. The result is slices of their text, so nothing is reformatted."""

from dataclasses import replace

from coase.syntax.merging.containers import Container
from coase.syntax.merging.dialect import MemberRole
from coase.syntax.merging.entries import HOLE, MemberEntry, entries
from coase.syntax.merging.layout import lay_out
from coase.syntax.merging.order import AmbiguousMerge, MemberSlot, arrange
from coase.syntax.merging.regions import Region, join_regions, line_regions, pick_changed

_MAX_DEPTH = 24  # Each level may scan its text again, and takes room on the stack.


def merge_trees(base: Container | None, ours: Container | None, theirs: Container | None) -> bytes:
    """Merges three files, given their outermost containers.

    Raises `AmbiguousMerge` unless there is a single clear way to keep both sides' changes.
    """
    if base is None or ours is None or theirs is None:
        raise AmbiguousMerge
    tops = base, ours, theirs
    skeletons = (top.source[: top.start] + HOLE + top.source[top.end :] for top in tops)
    return _fill_holes(_merge_text(*skeletons), [_merge_containers(base, ours, theirs, 0)])


def _merge_containers(base: Container, ours: Container, theirs: Container, depth: int) -> bytes:
    if not Region(base.text, ours.text, theirs.text).is_conflict:
        return pick_changed(base.text, ours.text, theirs.text)
    slots = arrange(entries(base), entries(ours), entries(theirs))
    if not slots or depth > _MAX_DEPTH:
        raise AmbiguousMerge
    return lay_out((base, ours, theirs), slots, [_merge_slot(slot, depth) for slot in slots])


def _merge_slot(slot: MemberSlot, depth: int) -> tuple[bytes, bytes]:
    """Returns a member's merged text and trailing comment."""
    match slot:
        case MemberSlot(MemberEntry() as base, MemberEntry() as ours, MemberEntry() as theirs):
            trailer = _merge_text(base.trailer, ours.trailer, theirs.trailer)
            return _merge_member(base, ours, theirs, depth), trailer
        case MemberSlot(None, MemberEntry() as ours, MemberEntry() as theirs):
            text = _merge_added_by_both(ours, theirs, depth)
            return text, _merge_text(b"", ours.trailer, theirs.trailer)
        case _:
            return slot.entries[0].text, slot.entries[0].trailer


def _merge_member(base: MemberEntry, ours: MemberEntry, theirs: MemberEntry, depth: int) -> bytes:
    if not Region(base.text, ours.text, theirs.text).is_conflict:
        return pick_changed(base.text, ours.text, theirs.text)
    try:
        matched = _match_containers(base, ours, theirs)
        inner = [_merge_containers(*triple, depth + 1) for triple in matched]
        return _fill_holes(_merge_text(base.skeleton, ours.skeleton, theirs.skeleton), inner)
    except AmbiguousMerge:
        return _merge_text(base.text, ours.text, theirs.text)


def _merge_added_by_both(ours: MemberEntry, theirs: MemberEntry, depth: int) -> bytes:
    """Merges a member that both sides added. Only lists of imports or dependencies may differ."""
    if ours.text == theirs.text:
        return ours.text
    has_dependencies = any(b"dependenc" in name.lower() for name in ours.names)
    is_list = ours.role <= MemberRole.IMPORT or has_dependencies
    if not is_list or ours.skeleton != theirs.skeleton or len(ours.containers) != 1:
        raise AmbiguousMerge
    [our_list], [their_list] = ours.containers, theirs.containers
    empty = replace(our_list, end=our_list.start, members=[])
    return _fill_holes(ours.skeleton, [_merge_containers(empty, our_list, their_list, depth + 1)])


def _match_containers(*versions: MemberEntry) -> list[tuple[Container, Container, Container]]:
    """Matches the members' nested containers by position, where position can be trusted."""
    if len({tuple(inner.node.type for inner in each.containers) for each in versions}) > 1:
        raise AmbiguousMerge
    base, ours, theirs = (each.containers for each in versions)
    matched = list(zip(base, ours, theirs, strict=True))
    changed = [triple for triple in matched if len({inner.text for inner in triple}) > 1]
    kinds = [triple[0].node.type for triple in changed]
    if len(set(kinds)) < len(kinds):
        raise AmbiguousMerge  # Two containers of one type changed, so they may have been swapped.
    return matched


def _fill_holes(skeleton: bytes, containers: list[bytes]) -> bytes:
    first, *rest = skeleton.split(HOLE)
    if len(rest) != len(containers):
        raise AmbiguousMerge
    return first + b"".join(inner + after for inner, after in zip(containers, rest, strict=True))


def _merge_text(base: bytes, ours: bytes, theirs: bytes) -> bytes:
    if not Region(base, ours, theirs).is_conflict:
        return pick_changed(base, ours, theirs)
    merged = join_regions(line_regions(base + b"\n", ours + b"\n", theirs + b"\n"))
    if merged is None:
        raise AmbiguousMerge
    return merged.removesuffix(b"\n")
