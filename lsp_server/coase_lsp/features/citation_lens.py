"""The lens above a decision that counts its citations and opens one of them."""

from collections.abc import Iterator

from lsprotocol import types as lsp

from coase.records.findings import Code
from coase.records.text import count
from coase_lsp.documents import EditorDocument
from coase_lsp.features.navigation import citations_of
from coase_lsp.project import Project
from coase_lsp.server import Server

SHOW_CITATIONS = "coase.showCitations"

_MAX_CHOICES = 20


def register(server: Server) -> None:
    @server.command(SHOW_CITATIONS)
    async def show_citations(target: lsp.TextDocumentIdentifier) -> None:
        """The protocol has no way to open a list of references, so this asks, and opens one."""
        if choices := await server.query(target.uri, _choices):
            await _show_one(server, choices)

    server.lens_sources.append(_citation_count)


def _citation_count(project: Project, document: EditorDocument) -> Iterator[lsp.CodeLens]:
    file = project.index.catalog.files.get(document.path)
    if file is None:
        return
    citing = project.citing(file.decision)
    citations = {(path, each.line, each.column) for path in citing for each in citing[path]}
    stale = sum(
        finding.code is Code.STALE_REFERENCE and (path, finding.line, finding.column) in citations
        for path in citing
        for finding in project.findings(path)
    )
    title = count(len(citations), "citation") + (f", {stale} stale" if stale else "")
    command = lsp.Command(title, SHOW_CITATIONS, arguments=[{"uri": document.uri}])
    yield lsp.CodeLens(project.location_of(file.decision).range, command)


def _choices(project: Project, document: EditorDocument) -> dict[str, lsp.Location]:
    file = project.index.catalog.files.get(document.path)
    if file is None:
        return {}
    citing = project.citing(file.decision)
    names = [f"{path}:{citation.line}" for path in citing for citation in citing[path]]
    return dict(zip(names, citations_of(project, file.decision), strict=True))


async def _show_one(server: Server, choices: dict[str, lsp.Location]) -> None:
    names = list(choices)[:_MAX_CHOICES]
    chosen = names[0]
    if len(names) > 1:
        hint = " (Find References lists them all)" if len(choices) > len(names) else ""
        items = [lsp.MessageActionItem(name) for name in names]
        text = f"Go to a citation{hint}"
        question = lsp.ShowMessageRequestParams(lsp.MessageType.Info, text, items)
        answer = await server.window_show_message_request_async(question)
        if answer is None:
            return
        chosen = answer.title
    await server.go_to(choices[chosen])
