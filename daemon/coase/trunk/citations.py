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
from coase.trunk.content import Reading
from coase.workspace.index import CheckIndex


def marker_faults(reading: Reading, constraints: Constraints, index: CheckIndex) -> list[str]:
    """A faulty marker that was there before is not the change's, even if it has moved."""
    faulty = [
        (marker, fault)
        for path, markers in reading.markers.items()
        for marker in markers
        if (fault := _fault(path, marker, constraints, index)) and not index.is_skipped(path)
    ]
    if not faulty:
        return []
    known = Counter(map(_meaning, reading.old_markers()))
    faults = []
    for marker, fault in faulty:
        known[_meaning(marker)] -= 1
        if known[_meaning(marker)] < 0:
            faults.append(fault)
    return faults


def announces_breakage(reading: Reading) -> bool:
    now = {
        each.id
        for found in reading.markers.values()
        for each in found
        if isinstance(each, Breaking)
    }
    return bool(
        now and now - {each.id for each in reading.old_markers() if isinstance(each, Breaking)}
    )


def uncited(reading: Reading, constraints: Constraints, index: CheckIndex) -> Iterator[str]:
    """A change with no file that can hold a comment has nowhere to cite anything."""
    if not constraints.binding or (constraints.uncited or "").strip():
        return
    if not any(style_for(path, language_for(path)) for path in reading.markers):
        return
    cited = {
        index.catalog.resolve(marker.id, path)
        for path, markers in reading.markers.items()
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


def _fault(path: str, marker: Marker, constraints: Constraints, index: CheckIndex) -> str | None:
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


def _meaning(marker: Marker) -> Hashable:
    """What is left of a marker without its place."""
    if isinstance(marker, Citation):
        return marker.id, marker.version
    return marker.problem if isinstance(marker, MalformedMarker) else type(marker).__name__
