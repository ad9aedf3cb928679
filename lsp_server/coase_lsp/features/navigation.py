"""Go to definition, links, references, and the lens that counts a decision's citations."""

from collections.abc import Iterator

from lsprotocol import types as lsp

from coase.design.decisions import Decision
from coase.records.findings import Code
from coase.records.text import count
from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.server import Server

SHOW_CITATIONS = "coase.showCitations"
_MAX_CHOICES = 20


def register(server: Server) -> None:
    @server.feature(lsp.TEXT_DOCUMENT_DEFINITION)
    async def definition(params: lsp.DefinitionParams) -> lsp.Location | None:
        return await server.query(params.text_document.uri, _definition, params.position)

    @server.feature(lsp.TEXT_DOCUMENT_DOCUMENT_LINK)
    async def links(params: lsp.DocumentLinkParams) -> list[lsp.DocumentLink] | None:
        return await server.query(params.text_document.uri, _links)

    @server.feature(lsp.TEXT_DOCUMENT_REFERENCES)
    async def references(params: lsp.ReferenceParams) -> list[lsp.Location] | None:
        return await server.query(params.text_document.uri, _references, params)

    @server.command(SHOW_CITATIONS)
    async def show_citations(target: lsp.TextDocumentIdentifier) -> None:
        """The protocol has no way to open a list of references, so this asks, and opens one."""
        if choices := await server.query(target.uri, _choices):
            await _show_one(server, choices)

    server.lens_sources.append(_citation_count)


def _citations_of(project: Project, decision: Decision) -> list[lsp.Location]:
    locations = []
    for path, citations in project.citing(decision).items():
        document = project.document(path)
        locations += [lsp.Location(document.uri, document.range_of(each)) for each in citations]
    return locations


def _definition(
    project: Project, document: EditorDocument, at: lsp.Position
) -> lsp.Location | None:
    catalog = project.index.catalog
    name = None
    if citation := project.citation_at(document, at):
        name = citation.id
    elif (file := catalog.files.get(document.path)) and at.line + 1 == file.superseded_by_line:
        name = file.decision.superseded_by
    decision = catalog.resolve(name, document.path) if name else None
    return project.location_of(decision) if decision else None


def _links(project: Project, document: EditorDocument) -> list[lsp.DocumentLink]:
    return [
        lsp.DocumentLink(document.id_range(citation), project.uri(decision.path), decision.title)
        for citation in project.citations(document.path)
        if (decision := project.index.catalog.resolve(citation.id, document.path))
    ]


def _references(
    project: Project, document: EditorDocument, params: lsp.ReferenceParams
) -> list[lsp.Location] | None:
    decision = project.decision_at(document, params.position)
    if decision is None:
        return None
    declaration = [project.location_of(decision)] if params.context.include_declaration else []
    return declaration + _citations_of(project, decision)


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
    return dict(zip(names, _citations_of(project, file.decision), strict=True))


async def _show_one(server: Server, choices: dict[str, lsp.Location]) -> None:
    names = list(choices)[:_MAX_CHOICES]
    if len(names) == 1:
        await server.go_to(choices[names[0]])
        return
    hint = " (Find References lists them all)" if len(choices) > len(names) else ""
    items = [lsp.MessageActionItem(name) for name in names]
    question = lsp.ShowMessageRequestParams(lsp.MessageType.Info, f"Go to a citation{hint}", items)
    if answer := await server.window_show_message_request_async(question):
        await server.go_to(choices[answer.title])
