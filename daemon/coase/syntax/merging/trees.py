"""Merges three syntax trees. The result is slices of their text, so nothing is reformatted."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from coase.syntax.merging.containers import Container
from coase.syntax.merging.dialect import MemberRole
from coase.syntax.merging.entries import HOLE, MemberEntry, entries
from coase.syntax.merging.order import AmbiguousMerge, MemberSlot, arrange
from coase.syntax.merging.regions import Region, join_regions, line_regions, pick_changed

T = TypeVar("T")

_INLINE = b"inline"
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
    return _lay_out((base, ours, theirs), slots, [_merge_slot(slot, depth) for slot in slots])


def _merge_slot(slot: MemberSlot, depth: int) -> tuple[bytes, bytes]:
    """Returns a member's merged text and trailing comment."""
    base, ours, theirs = slot
    if ours is None or theirs is None:
        return slot.entries[0].text, slot.entries[0].trailer
    trailer = _merge_text(base.trailer if base else b"", ours.trailer, theirs.trailer)
    if base is None:
        return _merge_added_by_both(ours, theirs, depth), trailer
    return _merge_member(base, ours, theirs, depth), trailer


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


def _lay_out(
    versions: Sequence[Container], slots: list[MemberSlot], texts: list[tuple[bytes, bytes]]
) -> bytes:
    """Joins the members' texts and trailing comments, with the spacing that the versions use."""
    sources = _style_sources(versions)
    with_code = [index for index, slot in enumerate(slots) if slot.entries[0].member.node]
    ends_in_comma = _changed_value([_ends_in_comma(source) for source in sources])
    pieces = []
    for index, (slot, gap) in enumerate(zip(slots, _gaps(sources, slots), strict=True)):
        text, trailer = texts[index]
        takes_comma = sources[0].has_commas and slot.entries[0].member.node
        comma = b"," if takes_comma and (index < with_code[-1] or ends_in_comma) else b""
        pieces += [gap, text, comma, trailer]
    return b"".join([*pieces, _changed_value([source.last_gap for source in sources])])


def _style_sources(versions: Sequence[Container]) -> list[Container]:
    """Returns the versions to copy spacing from: those indented as the result will be."""
    non_empty = [version for version in versions if version.members]
    indents = [_indent(version) for version in non_empty]
    if len(set(indents)) > (2 if versions[0].has_commas else 1):
        raise AmbiguousMerge
    indent = pick_changed(*indents) if len(indents) == len(versions) else indents[-1]
    return [version for version, own in zip(non_empty, indents, strict=True) if own == indent]


def _indent(version: Container) -> bytes:
    if version.node.parent is None:
        return b""
    gaps = (member.gap for member in reversed(version.members) if b"\n" in member.gap)
    return next(gaps, _INLINE).rpartition(b"\n")[2]


def _ends_in_comma(version: Container) -> bool:
    return next((member.comma for member in reversed(version.members) if member.node), False)


def _changed_value(values: list[T]) -> T:
    """Returns the value that changed, given base, ours and theirs. Some may be left out."""
    return next((value for value in values if value != values[0]), values[0])


def _gaps(sources: list[Container], slots: list[MemberSlot]) -> Iterator[bytes]:
    yield _changed_value([source.members[0].gap for source in sources])
    indent = _indent(sources[0])
    usual = b" " if indent == _INLINE else b"\n" + indent
    for before, after in pairwise(slots):
        earlier, later = _entries_in(sources, before), _entries_in(sources, after)
        yield _gap(earlier, later) or usual


def _entries_in(sources: list[Container], slot: MemberSlot) -> list[MemberEntry]:
    return [entry for entry in slot if entry and any(entry.outer is source for source in sources)]


def _gap(earlier: list[MemberEntry], later: list[MemberEntry]) -> bytes | None:
    neighbours = [
        two.member.gap
        for one in earlier
        for two in later
        if one.outer is two.outer and one.index + 1 == two.index
    ]
    if neighbours:
        return _changed_value(neighbours)
    gaps = [entry.member.gap for entry in later[-1:] if entry.index]
    gaps += [
        member.gap
        for entry in earlier[-1:]
        for member in entry.outer.members[entry.index + 1 : entry.index + 2]
    ]
    same_role = earlier and later and earlier[0].role is later[0].role
    return (min if same_role else max)(gaps, key=lambda gap: gap.count(b"\n"), default=None)
