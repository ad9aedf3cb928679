"""Publishes the checker's findings as diagnostics."""

from collections.abc import Iterator

from lsprotocol import types as lsp

from coase.design.markers import Breaking
from coase.records.findings import Code, Finding, Severity
from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.server import SOURCE, Server
from coase_lsp.uses import UseFinder

_SEVERITIES = {
    Severity.ERROR: lsp.DiagnosticSeverity.Error,
    Severity.WARNING: lsp.DiagnosticSeverity.Warning,
    Severity.INFORMATION: lsp.DiagnosticSeverity.Information,
}


def register(server: Server) -> None:
    uses = UseFinder(server)

    def diagnostics(project: Project, document: EditorDocument) -> Iterator[lsp.Diagnostic]:
        for finding in project.findings(document.path):
            diagnostic = diagnostic_of(finding, document)
            marker = project.marker_of(finding)
            if isinstance(marker, Breaking):
                diagnostic.related_information = uses.related(project, document, marker) or None
            elif finding.code is Code.CONFLICTING_DECISIONS:
                diagnostic.related_information = _rivals(project, document.path)
            yield diagnostic

    server.diagnostic_sources.append(diagnostics)
    server.disk_listeners.append(uses.on_disk_change)


def diagnostic_of(finding: Finding, document: EditorDocument) -> lsp.Diagnostic:
    return lsp.Diagnostic(
        range=document.range_of(finding),
        message=finding.message,
        severity=_SEVERITIES[finding.severity],
        code=finding.code.value,
        source=SOURCE,
    )


def _rivals(project: Project, path: str) -> list[lsp.DiagnosticRelatedInformation]:
    catalog = project.index.catalog
    return [
        lsp.DiagnosticRelatedInformation(project.location_of(rival), f"`{rival.id}`: {rival.title}")
        for rival in catalog.rivals(catalog.files[path].decision)
    ]
