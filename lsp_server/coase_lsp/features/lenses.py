"""Code lenses from every source, and the one above a decision that leads to its code."""

from collections.abc import Collection, Iterator

from lsprotocol import types as lsp

from coase.records.findings import Code
from coase.records.text import count
from coase_lsp.documents import Document
from coase_lsp.features.navigation import citations_of
from coase_lsp.project import Project
from coase_lsp.server import Server

SHOW_CITATIONS = "coase.showCitations"

_MOST_CHOICES = 20


def register(server: Server) -> None:
    def gather(project: Project, document: Document) -> list[lsp.CodeLens]:
        return [lens for source in server.lens_sources for lens in source(project, document)]

    @server.feature(lsp.TEXT_DOCUMENT_CODE_LENS)
    async def lenses(params: lsp.CodeLensParams) -> list[lsp.CodeLens] | None:
        return await server.answer(params.text_document.uri, gather)

    @server.command(SHOW_CITATIONS)
    async def show_citations(target: lsp.TextDocumentIdentifier) -> None:
        """The protocol has no way to open a list of references, so this asks, and opens one."""
        if choices := await server.answer(target.uri, _choices):
            await _show_one(server, choices)

    async def on_disk_change(project: Project, _: Collection[str] | None) -> None:
        refresh_lenses(server)

    server.lens_sources.append(_citation_count)
    server.disk_listeners.append(on_disk_change)


def refresh_lenses(server: Server) -> None:
    """Have the editor ask for its lenses again."""
    workspace = server.client_capabilities.workspace
    if workspace and workspace.code_lens and workspace.code_lens.refresh_support:
        server.workspace_code_lens_refresh(None)


def _citation_count(project: Project, document: Document) -> Iterator[lsp.CodeLens]:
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


def _choices(project: Project, document: Document) -> dict[str, lsp.Location]:
    file = project.index.catalog.files.get(document.path)
    if file is None:
        return {}
    citing = project.citing(file.decision)
    names = [f"{path}:{citation.line}" for path in citing for citation in citing[path]]
    return dict(zip(names, citations_of(project, file.decision), strict=True))


async def _show_one(server: Server, choices: dict[str, lsp.Location]) -> None:
    names = list(choices)[:_MOST_CHOICES]
    chosen = names[0]
    if len(names) > 1:
        hint = " (Find References lists them all)" if len(choices) > len(names) else ""
        items = [lsp.MessageActionItem(name) for name in names]
        question = lsp.ShowMessageRequestParams(
            lsp.MessageType.Info, f"Go to a citation{hint}", items
        )
        answer = await server.window_show_message_request_async(question)
        if answer is None:
            return
        chosen = answer.title
    window = server.client_capabilities.window
    if window and window.show_document and window.show_document.support:
        at = choices[chosen]
        params = lsp.ShowDocumentParams(at.uri, take_focus=True, selection=at.range)
        await server.window_show_document_async(params)
    else:
        server.tell(f"Cited at {chosen}.", lsp.MessageType.Info)
