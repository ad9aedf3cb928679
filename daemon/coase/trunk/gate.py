"""The gate refuses a worker's change that adds a problem. Existing problems are ignored."""

import re
from collections.abc import Collection, Iterator

from coase.config.places import CONFIG_NAME
from coase.config.settings import Settings
from coase.records.paths import matches
from coase.trunk import citations, fsck
from coase.trunk.change import Change, Constraints
from coase.trunk.content import ContentReport
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Refused
from coase.trunk.scan_pool import ScanPool
from coase.trunk.secrets import SecretFinder
from coase.workspace.index import CheckIndex

_MAX_LISTED_PATHS = 10
_MAX_REASONS = 30
_IN_EVERY_SCOPE = re.compile(
    r"(?:^|/)(?:\.gitignore|go\.(?:work\.)?sum|npm-shrinkwrap\.json|Package\.resolved)$"
    r"|[.-]lock(?:\.json|\.yaml|\.hcl|b|file)?$"
)


# @design(one-checker v1)
class Gate:
    """Checks a change in two steps. `read` is slow; `refusal` is quick, and depends on the tip."""

    def __init__(self, settings: Settings, secrets: Collection[str]) -> None:
        self.settings = settings
        self.secrets = SecretFinder(secrets)
        self.scan_pool = ScanPool(self.secrets)

    async def read(self, change: Change) -> ContentReport | None:
        """Scan the change's files. None if it is not gated. The scan pool must be serving."""
        return await ContentReport.of(change.draft, self.scan_pool) if change.constraints else None

    def refusal(
        self, change: Change, report: ContentReport | None, index: CheckIndex
    ) -> Refused | None:
        """A refusal with every reason, or None if the change may land."""
        draft, constraints = change.draft, change.constraints
        if constraints is None or report is None:
            return None
        forbidden = {
            path: why for path in draft.edits if (why := self._why_forbidden(draft, path, index))
        }
        reasons = [
            *(f"{path}: {why}" for path, why in forbidden.items()),
            *report.problems,
            *citations.marker_problems(report, constraints, index),
            *_scope_problems(
                [path for path in draft.edits if path not in forbidden], constraints, report
            ),
            *citations.missing_citations(report, constraints, index),
        ]
        return self._refused(reasons)

    def refusal_of_merge(self, change: Change, merged: Draft, index: CheckIndex) -> Refused | None:
        """Refuse a change if merging followed a rename to a path that its author may not edit."""
        if change.constraints is None:
            return None
        return self._refused(
            [
                f"{path}: your change reaches this file once it is merged, and {why}"
                for path in merged.altered_from(change.draft)
                if (why := self._why_forbidden(merged, path, index))
            ]
        )

    def _refused(self, reasons: list[str]) -> Refused | None:
        if len(reasons) > _MAX_REASONS:
            reasons[_MAX_REASONS:] = [f"And {len(reasons) - _MAX_REASONS:,} more."]
        return Refused([self.secrets.redact(reason) for reason in reasons]) if reasons else None

    def _why_forbidden(self, draft: Draft, path: str, index: CheckIndex) -> str | None:
        if path.casefold() == CONFIG_NAME or matches(path, self.settings.run.protected):
            advice = _undo_advice(draft, path)
            return f"this path is protected, and no agent may change it. {advice}."
        if index.is_decision(path):
            advice = f"{_undo_advice(draft, path)}, and tell your planner."
            return f"only planners and people write decisions. {advice}"
        if (file := draft.edits[path]) and (reason := fsck.rejection_reason(path, file)):
            return f"git would reject this file: {reason}. {_undo_advice(draft, path)}."
        return None


def _undo_advice(draft: Draft, path: str) -> str:
    return "Put it back as it was" if draft.base.mode(path) else "Delete it"


def _scope_problems(
    paths: list[str], constraints: Constraints, report: ContentReport
) -> Iterator[str]:
    outside = [
        p for p in paths if not matches(p, constraints.scope) and not _IN_EVERY_SCOPE.search(p)
    ]
    explained = (constraints.outside_scope or "").strip()
    if not outside or explained or citations.announces_breakage(report):
        return
    unlisted = len(outside) - _MAX_LISTED_PATHS
    more = f" and {unlisted:,} more" if unlisted > 0 else ""
    yield (
        f"{', '.join(outside[:_MAX_LISTED_PATHS])}{more}: outside the task's scope "
        f"({', '.join(constraints.scope)}). Undo these edits, or say in `outside_scope` why the "
        "task needs them."
    )
