"""Which member of one version is which member of another."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from coase.syntax.merging.dialect import Role
from coase.syntax.merging.entries import Entry


class Key(NamedTuple):
    identity: Hashable
    unique: bool
    commutes: bool


def keys(versions: Sequence[list[Entry]]) -> list[list[Key]]:
    """Each entry's first identity that no version has twice, or else its text."""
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

    def key(entry: Entry) -> Key:
        unique = chosen[entry] not in repeated
        # Of two assignments to one name the last wins, which is not so for imports or overloads.
        reassigns = entry.role is Role.VARIABLE and chosen[entry] != first[entry]
        return Key(chosen[entry], unique, unique and entry.commutes and not reassigns)

    return [list(map(key, version)) for version in versions]
