"""What differs between two versions of a spec."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from coase.spec.sections import Section, Spec

_FENCE = re.compile(r"\s*(```|~~~)")
_QUOTE = re.compile(r"^\s*(?:>+(?:\s+|$))+")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")


@dataclass(frozen=True, slots=True)
class Changes:
    """Section ids. False when nothing differs."""

    changed: tuple[str, ...]
    added: tuple[str, ...]
    removed: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.changed or self.added or self.removed)


def compare(old: Spec, new: Spec) -> Changes:
    """Rewrapping, line endings and moving a section change nothing."""
    before, after = old.sections, new.sections
    return Changes(
        changed=tuple(id for id in after if id in before and _differ(before[id], after[id])),
        added=tuple(id for id in after if id not in before),
        removed=tuple(id for id in before if id not in after),
    )


def _differ(old: Section, new: Section) -> bool:
    return old.title != new.title or list(_meaning(old.body)) != list(_meaning(new.body))


def _meaning(text: str) -> Iterator[str]:
    """Prose word by word, and code line by line, since its layout may be what is specified."""
    fence, indented, after_blank, in_list = None, False, True, False
    for line in text.split("\n"):
        marker = _FENCE.match(line)
        if line.strip() and not fence:
            in_list = bool(_ITEM.match(line)) or (in_list and line[0].isspace())
            indented = line.startswith(("    ", "\t")) and (indented or after_blank) and not in_list
        if line.strip() and (fence or indented):
            yield line.rstrip()
        else:
            yield from _QUOTE.sub("", line).split()
        if marker and fence in (None, marker[1]):
            fence = None if fence else marker[1]
        after_blank = not line.strip()
