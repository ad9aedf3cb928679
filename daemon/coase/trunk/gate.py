"""What a worker's change may not add to the trunk. Faults that were there already are not its."""

import re
from collections.abc import Collection, Iterator

from coase.config.places import CONFIG_NAME
from coase.config.settings import Settings
from coase.records.paths import matches
from coase.trunk import citations, fsck
from coase.trunk.change import Change, Constraints
from coase.trunk.content import Reading
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Refused
from coase.trunk.scanners import Scanners
from coase.trunk.secrets import Secrets
from coase.workspace.index import CheckIndex

_MOST_PATHS = 10
_MOST_REASONS = 30
_IN_EVERY_SCOPE = re.compile(
    r"(?:^|/)(?:\.gitignore|go\.(?:work\.)?sum|npm-shrinkwrap\.json|Package\.resolved)$"
    r"|[.-]lock(?:\.json|\.yaml|\.hcl|b|file)?$"
)


# @design(one-checker v1)
class Gate:
    """Works in two steps: `read` is slow and needs no tip, and `refusal` is quick and does."""

    def __init__(self, settings: Settings, secrets: Collection[str]) -> None:
        self.settings = settings
        self.secrets = Secrets(secrets)
        self.scanners = Scanners(self.secrets)

    async def read(self, change: Change) -> Reading | None:
        """The scanners must be serving. None for a change that is not gated."""
        return await Reading.of(change.draft, self.scanners) if change.constraints else None

    def refusal(self, change: Change, reading: Reading | None, index: CheckIndex) -> Refused | None:
        """Every reason to refuse the change, if there is any."""
        draft, constraints = change.draft, change.constraints
        if constraints is None or reading is None:
            return None
        forbidden = {
            path: why for path in draft.edits if (why := self._forbids(draft, path, index))
        }
        reasons = [
            *(f"{path}: {why}" for path, why in forbidden.items()),
            *reading.faults,
            *citations.marker_faults(reading, constraints, index),
            *_outside_scope(
                [path for path in draft.edits if path not in forbidden], constraints, reading
            ),
            *citations.uncited(reading, constraints, index),
        ]
        return self._refused(reasons)

    def refusal_of_merge(self, change: Change, merged: Draft, index: CheckIndex) -> Refused | None:
        """A merge follows renames, and so can take an edit where its author could not make it."""
        if change.constraints is None:
            return None
        return self._refused(
            [
                f"{path}: your change reaches this file once it is merged, and {why}"
                for path in merged.altered_from(change.draft)
                if (why := self._forbids(merged, path, index))
            ]
        )

    def _refused(self, reasons: list[str]) -> Refused | None:
        if len(reasons) > _MOST_REASONS:
            reasons[_MOST_REASONS:] = [f"And {len(reasons) - _MOST_REASONS:,} more."]
        return Refused([self.secrets.redact(reason) for reason in reasons]) if reasons else None

    def _forbids(self, draft: Draft, path: str, index: CheckIndex) -> str | None:
        if path.casefold() == CONFIG_NAME or matches(path, self.settings.run.protected):
            return f"this path is protected, and no agent may change it. {_undo(draft, path)}."
        if index.is_decision(path):
            mend = f"{_undo(draft, path)}, and tell your planner."
            return f"only planners and people write decisions. {mend}"
        if (file := draft.edits[path]) and (objection := fsck.objection(path, file)):
            return f"git would reject this file: {objection}. {_undo(draft, path)}."
        return None


def _undo(draft: Draft, path: str) -> str:
    return "Put it back as it was" if draft.base.mode(path) else "Delete it"


def _outside_scope(paths: list[str], constraints: Constraints, reading: Reading) -> Iterator[str]:
    strays = [
        p for p in paths if not matches(p, constraints.scope) and not _IN_EVERY_SCOPE.search(p)
    ]
    if (
        not strays
        or (constraints.outside_scope or "").strip()
        or citations.announces_breakage(reading)
    ):
        return
    more = f" and {len(strays) - _MOST_PATHS:,} more" if len(strays) > _MOST_PATHS else ""
    yield (
        f"{', '.join(strays[:_MOST_PATHS])}{more}: outside the task's scope "
        f"({', '.join(constraints.scope)}). Undo these edits, or say in `outside_scope` why the "
        "task needs them."
    )
