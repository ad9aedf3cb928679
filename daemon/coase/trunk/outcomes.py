"""The results of rebasing a draft and of submitting a change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from coase.git.snapshot import CommitSnapshot
from coase.records.files import File
from coase.trunk.draft import Draft

MergeKind: TypeAlias = Literal["none", "clean", "syntax"]
"""The hardest merge that any file needed: none, a merge by line, or a merge by syntax tree."""


@dataclass(frozen=True, slots=True)
class Landed:
    """The change is durably on the trunk. One that changes nothing has `commit == parent`."""

    commit: str
    parent: str
    merge: MergeKind
    changed: Sequence[str]


@dataclass(frozen=True, slots=True)
class Refused:
    """The gate refused the change. Each reason gives the place, the cause and the fix."""

    reasons: list[str]


@dataclass(frozen=True, slots=True)
class Clash:
    """One file of a `Conflict`. `ours` is the tip's version and `theirs` is the draft's."""

    path: str
    base: File | None
    ours: File | None
    theirs: File | None
    reason: str


@dataclass(frozen=True, slots=True)
class Conflict:
    """Some files did not merge. `partial` is a draft on `tip` with the files that did."""

    tip: CommitSnapshot
    partial: Draft
    clashes: list[Clash]


@dataclass(frozen=True, slots=True)
class Rebased:
    """The draft on its new base."""

    draft: Draft
    merge: MergeKind


SubmitResult: TypeAlias = Landed | Refused | Conflict
