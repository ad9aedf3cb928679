"""The gate refuses a worker's change that adds a problem. Existing problems are ignored."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator

from coase.config.places import CONFIG_NAME
from coase.config.settings import Settings
from coase.design.catalog import is_in_force
from coase.design.markers import Breaking, Citation, MalformedMarker, Marker
from coase.design.rules import marker_finding
from coase.records.exam import is_examiner
from coase.records.findings import Severity
from coase.records.paths import matches
from coase.syntax.languages import language_for
from coase.syntax.styles import style_for
from coase.trunk import fsck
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

    def __init__(
        self,
        settings: Settings,
        secrets: Collection[str],
        is_in_exam: Callable[[str], bool] = lambda _path: False,
    ) -> None:
        self.settings = settings
        self._is_in_exam = is_in_exam
        self.secrets = SecretFinder(secrets)
        self.scan_pool = ScanPool(self.secrets)

    async def read(self, change: Change) -> ContentReport | None:
        """Scan the change's files. None if it is not gated. The scan pool must be serving."""
        if change.constraints is None:
            return None
        return await ContentReport.of(change.draft, self.scan_pool, self.secrets)

    def refusal(
        self, change: Change, report: ContentReport | None, index: CheckIndex
    ) -> Refused | None:
        """A refusal with every reason, or None if the change may land."""
        draft, constraints = change.draft, change.constraints
        if constraints is None or report is None:
            return None
        forbidden = {
            path: why
            for path in draft.edits
            if (why := self._why_forbidden(change.task, draft, path, index))
        }
        allowed = [path for path in draft.edits if path not in forbidden]
        reasons = [
            *(f"{path}: {why}" for path, why in forbidden.items()),
            *report.problems,
            *self._new_complaints(report, constraints),
            *_marker_problems(report, constraints, index),
            *_scope_problems(allowed, constraints, report),
            *_missing_citations(report, constraints, index),
        ]
        return self._refused(reasons)

    def refusal_of_merge(self, change: Change, merged: Draft, index: CheckIndex) -> Refused | None:
        """Refuse a change if merging followed a rename to a path that its author may not edit."""
        if change.constraints is None:
            return None
        reasons = [
            f"{path}: your change reaches this file once it is merged, and {why}"
            for path in merged.altered_from(change.draft)
            if (why := self._why_forbidden(change.task, merged, path, index))
        ]
        return self._refused(reasons)

    def may_edit(self, author: str, path: str, index: CheckIndex) -> bool:
        """False if no change of this author's to the path could land, whatever its reason."""
        return not self._why_read_only(author, path, index)

    def _new_complaints(self, report: ContentReport, constraints: Constraints) -> Iterator[str]:
        """A parser rejects some valid code, so it refuses once and then leaves it to the checks."""
        for each in report.complaints:
            complaint = f"{each} Correct it, or if the code is right, `finish` again as it is."
            if self.secrets.redact(complaint) not in constraints.seen:
                yield complaint

    def _refused(self, reasons: list[str]) -> Refused | None:
        if len(reasons) > _MAX_REASONS:
            reasons[_MAX_REASONS:] = [f"And {len(reasons) - _MAX_REASONS:,} more."]
        return Refused([self.secrets.redact(reason) for reason in reasons]) if reasons else None

    def _why_read_only(self, author: str, path: str, index: CheckIndex) -> str | None:
        if path.casefold() == CONFIG_NAME or matches(path, self.settings.run.protected):
            return "this path is protected, and no agent may change it."
        if self._is_in_exam(path) and not is_examiner(author):
            advice = "If a test is wrong, a planner can `dispute` it."
            return f"this file belongs to the exam, and no author may change it. {advice}"
        if index.is_decision(path):
            return "only planners and people write decisions. If one is wrong, tell your planner."
        return None

    def _why_forbidden(self, author: str, draft: Draft, path: str, index: CheckIndex) -> str | None:
        if why := self._why_read_only(author, path, index):
            return f"{why} {_undo_advice(draft, path)}."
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
    if not outside or explained or _announces_breakage(report):
        return
    unlisted = len(outside) - _MAX_LISTED_PATHS
    more = f" and {unlisted:,} more" if unlisted > 0 else ""
    yield (
        f"{', '.join(outside[:_MAX_LISTED_PATHS])}{more}: outside the task's scope "
        f"({', '.join(constraints.scope)}). Undo these edits, or say in `outside_scope` why the "
        "task needs them."
    )


def _marker_problems(
    report: ContentReport, constraints: Constraints, index: CheckIndex
) -> list[str]:
    """Describe each invalid marker that the change adds. Moving an old one is allowed."""
    invalid = [
        (marker, problem)
        for path, markers in report.markers.items()
        for marker in markers
        if (problem := _marker_problem(path, marker, constraints, index))
        and not index.is_skipped(path)
    ]
    if not invalid:
        return []
    known = Counter(map(_identity, report.old_markers()))
    problems = []
    for marker, problem in invalid:
        known[_identity(marker)] -= 1
        if known[_identity(marker)] < 0:
            problems.append(problem)
    return problems


def _announces_breakage(report: ContentReport) -> bool:
    """Whether the change adds a `@breaking` marker."""
    markers = (each for found in report.markers.values() for each in found)
    ids = {each.id for each in markers if isinstance(each, Breaking)}
    old_ids = (each.id for each in report.old_markers() if isinstance(each, Breaking))
    return bool(ids and ids.difference(old_ids))


def _missing_citations(
    report: ContentReport, constraints: Constraints, index: CheckIndex
) -> Iterator[str]:
    """Describe each binding decision that the change fails to cite.

    A change is exempt if none of its files can hold a comment.
    """
    if not constraints.binding or (constraints.uncited or "").strip():
        return
    if not any(style_for(path, language_for(path)) for path in report.markers):
        return
    cited = {
        index.catalog.resolve(marker.id, path)
        for path, markers in report.markers.items()
        for marker in markers
        if isinstance(marker, Citation)
    }
    for id in constraints.binding:
        decision = index.decisions.get(id)
        if decision and is_in_force(decision) and decision not in cited:
            yield (
                f"{decision.path}: this decision binds the task, and no changed file cites it. Put "
                f"`@design({id} v{decision.version})` in a comment beside the code that depends "
                "on it. If none does, say why in `uncited`."
            )


def _marker_problem(
    path: str, marker: Marker, constraints: Constraints, index: CheckIndex
) -> str | None:
    finding = marker_finding(path, marker, index.catalog)
    if finding and finding.severity is Severity.ERROR:
        return str(finding)
    if not isinstance(marker, Citation) or marker.plain:
        return None
    decision = index.catalog.resolve(marker.id, path)
    if decision and (shown := constraints.shown.get(decision.id, marker.version)) != marker.version:
        return (
            f"{path}:{marker.line}: this cites `{marker.id}` v{marker.version}, but you were "
            f"shown v{shown}. Read {decision.path}, and check the code against it."
        )
    return None


def _identity(marker: Marker) -> Hashable:
    """A key that stays the same when the marker moves."""
    if isinstance(marker, Citation):
        return marker.id, marker.version
    return marker.problem if isinstance(marker, MalformedMarker) else type(marker).__name__
