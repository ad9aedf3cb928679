"""What is submitted to the trunk."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from coase.trunk.draft import Draft
from coase.trunk.outcomes import MergeKind


@dataclass(frozen=True, slots=True)
class Constraints:
    """What a worker's change is held to, and the reasons that it gives for departing from that."""

    scope: Sequence[str] = ("**",)
    outside_scope: str | None = None
    shown: Mapping[str, int] = field(default_factory=dict)
    """The version of each decision that the author was shown."""
    binding: Collection[str] = ()
    """The decisions that the changed code must cite."""
    uncited: str | None = None
    holder: str | None = None
    """Whose holds the change may pass."""


@dataclass(frozen=True, slots=True)
class Change:
    """A draft to land. An id lands at most once."""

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
    """What it took for the author to move the draft to the tip, before submitting it."""
