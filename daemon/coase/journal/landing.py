"""What a run remembers of each change that landed."""

import sys
from dataclasses import dataclass
from typing import Literal

from coase.records.events import ChangeLanded


@dataclass(frozen=True, slots=True)
class Landing:
    """Smaller than its event, since a long run keeps hundreds of thousands."""

    change: str
    task: str
    commit: str
    parent: str
    merge: Literal["none", "clean", "syntax"]
    changed: tuple[str, ...]

    @classmethod
    def of(cls, event: ChangeLanded) -> "Landing":
        task, commit, parent = map(sys.intern, (event.task, event.commit, event.parent))
        changed = tuple(map(sys.intern, event.changed))
        return cls(event.change, task, commit, parent, event.merge, changed)
