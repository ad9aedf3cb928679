"""Chooses the white space and commas between the members of a merged container."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from coase.syntax.merging.containers import Container
from coase.syntax.merging.entries import MemberEntry
from coase.syntax.merging.order import AmbiguousMerge, MemberSlot
from coase.syntax.merging.regions import pick_changed

T = TypeVar("T")

_INLINE = b"inline"


def lay_out(
    versions: Sequence[Container], slots: list[MemberSlot], texts: list[tuple[bytes, bytes]]
) -> bytes:
    """Joins the members' texts and trailing comments, with the spacing that the versions use."""
    sources = _style_sources(versions)
    last = max(
        (index for index, slot in enumerate(slots) if slot.entries[0].member.node), default=0
    )
    ends_in_comma = _changed_value([_ends_in_comma(source) for source in sources])
    pieces = []
    for index, (slot, gap) in enumerate(zip(slots, _gaps(sources, slots), strict=True)):
        text, trailer = texts[index]
        takes_comma = sources[0].has_commas and slot.entries[0].member.node
        comma = b"," if takes_comma and (index < last or ends_in_comma) else b""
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
