"""The white space and commas between a merged container's members."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

from coase.syntax.merging.containers import Container
from coase.syntax.merging.entries import Entry
from coase.syntax.merging.order import Doubt, Slot
from coase.syntax.merging.regions import pick

T = TypeVar("T")

_INLINE = b"inline"


def lay_out(
    versions: Sequence[Container], slots: list[Slot], texts: list[tuple[bytes, bytes]]
) -> bytes:
    """Join each member's text and closing comment, spaced as the versions space them."""
    models = _models(versions)
    last = max(
        (place for place, slot in enumerate(slots) if slot.entries[0].member.node), default=0
    )
    ends_in_comma = _agreed([_ends_in_comma(model) for model in models])
    pieces = []
    for place, (slot, gap) in enumerate(zip(slots, _gaps(models, slots), strict=True)):
        text, tail = texts[place]
        takes_comma = models[0].has_commas and slot.entries[0].member.node
        pieces += [
            gap,
            text,
            b"," if takes_comma and (place < last or ends_in_comma) else b"",
            tail,
        ]
    return b"".join([*pieces, _agreed([model.last_gap for model in models])])


def _models(versions: Sequence[Container]) -> list[Container]:
    """The versions that are indented as the result will be."""
    filled = [version for version in versions if version.members]
    indents = [_indent(version) for version in filled]
    if len(set(indents)) > (2 if versions[0].has_commas else 1):
        raise Doubt
    indent = pick(*indents) if len(indents) == len(versions) else indents[-1]
    return [version for version, own in zip(filled, indents, strict=True) if own == indent]


def _indent(version: Container) -> bytes:
    if version.node.parent is None:
        return b""
    gaps = (member.gap for member in reversed(version.members) if b"\n" in member.gap)
    return next(gaps, _INLINE).rpartition(b"\n")[2]


def _ends_in_comma(version: Container) -> bool:
    return next((member.comma for member in reversed(version.members) if member.node), False)


def _agreed(values: list[T]) -> T:
    """Of values in the order base, ours, theirs, some of them absent, the one that changed."""
    return next((value for value in values if value != values[0]), values[0])


def _gaps(models: list[Container], slots: list[Slot]) -> Iterator[bytes]:
    yield _agreed([model.members[0].gap for model in models])
    indent = _indent(models[0])
    usual = b" " if indent == _INLINE else b"\n" + indent
    for before, after in pairwise(slots):
        earlier, later = _in_models(models, before), _in_models(models, after)
        yield _gap(earlier, later) or usual


def _in_models(models: list[Container], slot: Slot) -> list[Entry]:
    return [entry for entry in slot if entry and any(entry.outer is model for model in models)]


def _gap(earlier: list[Entry], later: list[Entry]) -> bytes | None:
    neighbours = [
        two.member.gap
        for one in earlier
        for two in later
        if one.outer is two.outer and one.index + 1 == two.index
    ]
    if neighbours:
        return _agreed(neighbours)
    gaps = [entry.member.gap for entry in later[-1:] if entry.index]
    gaps += [
        member.gap
        for entry in earlier[-1:]
        for member in entry.outer.members[entry.index + 1 : entry.index + 2]
    ]
    alike = earlier and later and earlier[0].role is later[0].role
    return (min if alike else max)(gaps, key=lambda gap: gap.count(b"\n"), default=None)
