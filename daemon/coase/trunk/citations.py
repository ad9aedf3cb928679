"""The gate's rules for markers, which depend on the decisions at the tip."""

from collections import Counter
from collections.abc import Hashable, Iterator

from coase.design.catalog import is_in_force
from coase.design.markers import Breaking, Citation, Malformed, Marker, MegafileFlag
from coase.design.rules import marker_finding
from coase.records.findings import Severity
from coase.syntax.languages import language_for
from coase.syntax.styles import style_for
from coase.trunk.change import Terms
from coase.trunk.content import Reading
from coase.workspace.index import Index


def added_markers(reading: Reading) -> Iterator[tuple[str, Marker]]:
    """The markers that a change adds. One that only moved, even to another file, is not new."""
    known = Counter(map(_meaning, reading.old_markers))
    for path, markers in reading.new_markers.items():
        for marker in markers:
            known[_meaning(marker)] -= 1
            if known[_meaning(marker)] < 0:
                yield path, marker


def marker_faults(reading: Reading, terms: Terms, index: Index) -> Iterator[str]:
    for path, marker in added_markers(reading):
        if index.is_skipped(path):
            continue
        finding = marker_finding(path, marker, index.catalog)
        if finding and finding.severity is Severity.ERROR:
            yield str(finding)
        elif isinstance(marker, Citation) and not marker.plain:
            yield from _unseen(path, marker, terms, index)


def uncited(reading: Reading, terms: Terms, index: Index) -> Iterator[str]:
    """A change with no file that can hold a comment has nowhere to cite anything."""
    if not terms.binding or (terms.uncited or "").strip():
        return
    if not any(style_for(path, language_for(path)) for path in reading.new_markers):
        return
    cited = {
        index.catalog.resolve(marker.id, path)
        for path, markers in reading.new_markers.items()
        for marker in markers
        if isinstance(marker, Citation)
    }
    for id in terms.binding:
        decision = index.decisions.get(id)
        if decision and is_in_force(decision) and decision not in cited:
            yield (
                f"{decision.path}: this decision binds the task, and no changed file cites it. Put "
                f"`@design({id} v{decision.version})` in a comment beside the code that depends "
                "on it. If none does, say why in `uncited`."
            )


def _unseen(path: str, citation: Citation, terms: Terms, index: Index) -> Iterator[str]:
    decision = index.catalog.resolve(citation.id, path)
    if decision and (shown := terms.shown.get(decision.id, citation.version)) != citation.version:
        yield (
            f"{path}:{citation.line}: this cites `{citation.id}` v{citation.version}, but you were "
            f"shown v{shown}. Read {decision.path}, and check the code against it."
        )


def _meaning(marker: Marker) -> Hashable:
    match marker:
        case Citation():
            return Citation, marker.id, marker.version
        case Breaking():
            return Breaking, marker.id
        case MegafileFlag():
            return MegafileFlag
        case Malformed():
            return Malformed, marker.problem
