"""Produces the checker's findings for markers, decisions and oversized files."""

from collections.abc import Iterator

from coase.design.catalog import Catalog, is_in_force
from coase.design.decisions import DecisionFile
from coase.design.front_matter import Problem
from coase.design.markers import Breaking, Citation, MalformedMarker, Marker, MegafileFlag
from coase.records.findings import Code, Finding, Severity


def marker_finding(path: str, marker: Marker, catalog: Catalog) -> Finding | None:
    def finding(code: Code, severity: Severity, message: str, subject: str = "") -> Finding:
        return Finding(
            path, marker.line, marker.column, code, severity, message, marker.length, subject
        )

    match marker:
        case Citation(id=id, plain=plain):
            found = _citation_problem(path, marker, catalog)
            severity = Severity.WARNING if plain else Severity.ERROR
            return finding(found[0], severity, found[1], id) if found else None
        case Breaking(id=id, reason=reason):
            message = f"Breaking change `{id}`: {reason}"
            return finding(Code.BREAKING_CHANGE, Severity.INFORMATION, message, id)
        case MegafileFlag(reason=reason):
            message = f"Flagged to be split: {reason}" if reason else "Flagged to be split."
            return finding(Code.MEGAFILE_FLAGGED, Severity.WARNING, message)
        case MalformedMarker(problem=problem):
            return finding(Code.MALFORMED_MARKER, Severity.ERROR, problem)


def decision_findings(file: DecisionFile, catalog: Catalog) -> Iterator[Finding]:
    decision = file.decision

    def error(line: int, code: Code, message: str) -> Finding:
        return Finding(decision.path, line, 1, code, Severity.ERROR, message, subject=decision.id)

    for problem in (*file.problems, *_superseded_by_problems(file, catalog)):
        yield error(problem.line, Code.INVALID_DECISION, problem.message)
    for rival in catalog.rivals(decision):
        if rival.id == decision.id:
            message = f"{rival.path} also has the id `{rival.id}`. Rename or supersede one of them."
        else:
            message = f"`{rival.id}` also settles the topic `{rival.topic}`. Supersede one of them."
        yield error(file.line_of("topic"), Code.CONFLICTING_DECISIONS, message)


def megafile_finding(path: str, lines: int, limit: int) -> Finding:
    size = f"{lines:,} lines, over the limit of {limit:,}."
    advice = "Split it, or flag it with `@megafile`."
    return Finding(path, 1, 1, Code.MEGAFILE, Severity.WARNING, f"{size} {advice}")


def _citation_problem(path: str, citation: Citation, catalog: Catalog) -> tuple[Code, str] | None:
    decision = catalog.resolve(citation.id, path)
    if decision is None:
        if not citation.plain:
            return Code.UNKNOWN_DECISION, _unknown_id_message(citation.id, catalog)
        # Where no record has a number, `ADR-7` belongs to some other repository.
        message = f"No record has the number of `{citation.id}`."
        return (Code.UNKNOWN_DECISION, message) if catalog.has_numbers else None
    if not is_in_force(decision):
        message = f"`{decision.id}` is {decision.status}, and no decision in force replaces it."
        if successor := catalog.replacement(decision):
            advice = f"Follow {successor.path}, and cite `{successor.id} v{successor.version}`."
            message = f"`{decision.id}` is superseded by `{successor.id}`. {advice}"
        return Code.SUPERSEDED_DECISION, message
    # An invalid file is reported once, not at each citation of a version that could not be read.
    is_invalid = catalog.files[decision.path].problems
    if citation.plain or citation.version == decision.version or is_invalid:
        return None
    cited = f"This cites `{citation.id}` v{citation.version}, but it is at v{decision.version}."
    advice = f"Check the code against {decision.path}, then update this."
    return Code.STALE_REFERENCE, f"{cited} {advice}"


def _unknown_id_message(id: str, catalog: Catalog) -> str:
    nearest = catalog.suggest_id(id)
    advice = f"Did you mean `{nearest}`?" if nearest else "Record it, or correct the id."
    return f"No decision has the id `{id}`. {advice}"


def _superseded_by_problems(file: DecisionFile, catalog: Catalog) -> Iterator[Problem]:
    decision = file.decision
    if not (file.native and decision.superseded_by):
        return
    line = file.superseded_by_line
    if catalog.resolve(decision.superseded_by, decision.path) is None:
        yield Problem(line, _unknown_id_message(decision.superseded_by, catalog))
    elif decision in (chain := catalog.successors(decision)):
        cycle = " -> ".join(each.id for each in (decision, *chain))
        yield Problem(line, f"These supersede each other: {cycle}. Make one of them accepted.")
