"""Gives each member a key that matches it across the three versions."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from coase.syntax.merging.dialect import MemberRole
from coase.syntax.merging.entries import MemberEntry


class Key(NamedTuple):
    identity: Hashable
    unique: bool
    reorderable: bool


def keys(versions: Sequence[list[MemberEntry]]) -> list[list[Key]]:
    """Keys each entry by its loosest identity that no version has twice, or else by its text."""
    choices = {entry: entry.identities() for version in versions for entry in version}
    first = {entry: next(identities) for entry, identities in choices.items()}
    chosen = dict(first)
    repeated: set[Hashable] = set()
    while True:
        for version in versions:
            counts = Counter(chosen[entry] for entry in version)
            repeated.update(identity for identity, times in counts.items() if times > 1)
        stricter = {
            entry: identity
            for entry, identities in choices.items()
            if chosen[entry] in repeated and (identity := next(identities, None))
        }
        if not stricter:
            break
        chosen |= stricter

    def key(entry: MemberEntry) -> Key:
        unique = chosen[entry] not in repeated
        # The last assignment to a name wins, so their order matters, unlike imports or overloads.
        reassigns = entry.role is MemberRole.VARIABLE and chosen[entry] != first[entry]
        return Key(chosen[entry], unique, unique and entry.reorderable and not reassigns)

    return [list(map(key, version)) for version in versions]
