"""What can come of moving a draft to the tip, or of submitting it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from coase.git.snapshot import CommitSnapshot
from coase.records.files import File
from coase.trunk.draft import Draft

MergeKind: TypeAlias = Literal["none", "clean", "syntax"]
"""The most that any file needed: no merge of its content, one by line, or one by syntax tree."""


@dataclass(frozen=True, slots=True)
class Landed:
    """The change is durably on the trunk. One that changes nothing has `commit == parent`."""

    commit: str
    parent: str
    merge: MergeKind
    changed: Sequence[str]


@dataclass(frozen=True, slots=True)
class Refused:
    """Each reason tells the author the place, the cause and the mend."""

    reasons: list[str]


@dataclass(frozen=True, slots=True)
class Clash:
    """A path that did not merge. Ours is the tip's side, theirs the draft's."""

    path: str
    base: File | None
    ours: File | None
    theirs: File | None
    reason: str


@dataclass(frozen=True, slots=True)
class Conflict:
    """`partial` is on `tip` and has all that merged. Paths that clash keep the tip's content."""

    tip: CommitSnapshot
    partial: Draft
    clashes: list[Clash]


@dataclass(frozen=True, slots=True)
class Rebased:
    """The draft on its new base."""

    draft: Draft
    merge: MergeKind
    old_base: CommitSnapshot

    @property
    def changed(self) -> list[str]:
        """The paths that the trunk changed between the two bases."""
        return self.draft.base.changed_since(self.old_base)


SubmitResult: TypeAlias = Landed | Refused | Conflict
