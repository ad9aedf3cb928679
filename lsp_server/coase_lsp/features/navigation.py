"""Go to definition, links and references, between citations and decisions."""

from lsprotocol import types as lsp

from coase.design.decisions import Decision
from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.server import Server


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


def citations_of(project: Project, decision: Decision) -> list[lsp.Location]:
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
    return declaration + citations_of(project, decision)
