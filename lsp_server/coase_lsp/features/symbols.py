"""Workspace symbols: the decisions and open breakages that contain all the words of a query."""

from collections.abc import Iterator

from lsprotocol import types as lsp

from coase.records.findings import Code
from coase_lsp.project import Project
from coase_lsp.server import Server


def register(server: Server) -> None:
    @server.feature(lsp.WORKSPACE_SYMBOL)
    async def symbols(params: lsp.WorkspaceSymbolParams) -> list[lsp.SymbolInformation]:
        words = params.query.casefold().split()
        found: list[lsp.SymbolInformation] = []
        for project in list(server.projects.values()):
            await project.loaded.wait()
            found += _symbols(project, words)
        return found


def _symbols(project: Project, words: list[str]) -> Iterator[lsp.SymbolInformation]:
    for _, file in sorted(project.index.catalog.files.items()):
        decision = file.decision
        if _has_all(f"{decision.id} {decision.title} {decision.topic}", words):
            location, kind = project.location_of(decision), lsp.SymbolKind.Key
            yield lsp.SymbolInformation(location, decision.id, kind, container_name=decision.title)
    for path in sorted(project.reported_paths()):
        for finding in project.findings(path):
            if finding.code is Code.BREAKING_CHANGE and _has_all(finding.message, words):
                document = project.document(path)
                at = lsp.Location(document.uri, document.range_of(finding))
                yield lsp.SymbolInformation(
                    at, finding.subject, lsp.SymbolKind.Event, container_name="breaking change"
                )


def _has_all(text: str, words: list[str]) -> bool:
    return all(word in text.casefold() for word in words)
