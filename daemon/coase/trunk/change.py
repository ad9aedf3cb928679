"""Defines a change, which is a draft submitted to the trunk, and its constraints."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from coase.records.runs import ChangeKind
from coase.trunk.draft import Draft
from coase.trunk.outcomes import MergeKind


@dataclass(frozen=True, slots=True)
class Constraints:
    """The rules that the gate applies to a worker's change, and its author's exceptions."""

    scope: Sequence[str] = ("**",)
    outside_scope: str | None = None
    """The author's reason for editing files outside `scope`."""
    shown: Mapping[str, int] = field(default_factory=dict)
    """The version of each decision that the author was shown."""
    binding: Collection[str] = ()
    """The decisions that the changed code must cite."""
    uncited: str | None = None
    """The author's reason for not citing a binding decision."""
    holder: str | None = None
    """The holder whose holds do not block the change."""
    seen: str = ""
    """The text that the author has been shown. A parser's complaint in it is not made again."""


@dataclass(frozen=True, slots=True)
class Change:
    """A draft to land. `id` is an opaque idempotency key: each id lands at most once."""

    id: str
    task: str
    draft: Draft
    message: str
    model: str | None = None
    constraints: Constraints | None = None
    """None for a change by the daemon or the user, which is neither gated nor held."""
    merge_parent: str | None = None
    """A second parent, when the change merges the user's commits."""
    merged: MergeKind = "none"
    """The merge that the author needed to rebase the draft before submitting it."""
    kind: ChangeKind = "other"
    undoes: str | None = None
    """For an undo, the id of the change that it reverts."""
