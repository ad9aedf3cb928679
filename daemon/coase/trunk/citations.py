"""The gate's rules for markers, which depend on the decisions at the tip."""

from collections import Counter
from collections.abc import Hashable, Iterator

from coase.design.catalog import is_in_force
from coase.design.markers import Breaking, Citation, MalformedMarker, Marker
from coase.design.rules import marker_finding
from coase.records.findings import Severity
from coase.syntax.languages import language_for
from coase.syntax.styles import style_for
from coase.trunk.change import Constraints
from coase.trunk.content import ContentReport
from coase.workspace.index import CheckIndex


def marker_problems(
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


def announces_breakage(report: ContentReport) -> bool:
    """Whether the change adds a `@breaking` marker."""
    now = {
        each.id for found in report.markers.values() for each in found if isinstance(each, Breaking)
    }
    return bool(
        now and now - {each.id for each in report.old_markers() if isinstance(each, Breaking)}
    )


def missing_citations(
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
