"""Renames a decision: its file, every citation, and every decision that points to it."""

import posixpath
import re
from collections.abc import Iterator

from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from coase.design.adr import number_of
from coase.design.decisions import Decision
from coase.design.markers import ID_PATTERN
from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.server import Server


def register(server: Server) -> None:
    @server.feature(lsp.TEXT_DOCUMENT_PREPARE_RENAME)
    async def prepare(params: lsp.PrepareRenameParams) -> lsp.PrepareRenamePlaceholder | None:
        return await server.query(params.text_document.uri, _prepare, params.position)

    @server.feature(lsp.TEXT_DOCUMENT_RENAME)
    async def rename(params: lsp.RenameParams) -> lsp.WorkspaceEdit | None:
        edit = await server.query(params.text_document.uri, _rename, params)
        if edit and not server.supports(lsp.ResourceOperationKind.Rename):
            raise _refusal(
                "This editor cannot rename files, and a decision's id is its file's name."
            )
        return edit


def _prepare(
    project: Project, document: EditorDocument, at: lsp.Position
) -> lsp.PrepareRenamePlaceholder | None:
    decision = project.decision_at(document, at)
    if decision is None:
        return None
    citation = project.citation_at(document, at)
    shown = document.id_range(citation) if citation else document.span(at.line)
    return lsp.PrepareRenamePlaceholder(shown, decision.id)


def _rename(
    project: Project, document: EditorDocument, params: lsp.RenameParams
) -> lsp.WorkspaceEdit | None:
    decision = project.decision_at(document, params.position)
    new_id = params.new_name.strip()
    if decision is None or new_id == decision.id:
        return None
    new_path = posixpath.join(posixpath.dirname(decision.path), f"{new_id}.md")
    _validate_new_id(project, decision, new_id, new_path)
    changes: dict[str, lsp.TextDocumentEdit] = {}
    for other, at in (*_citations(project, decision, new_id), *_mentions(project, decision)):
        identifier = lsp.OptionalVersionedTextDocumentIdentifier(other.uri, other.version)
        change = changes.setdefault(other.path, lsp.TextDocumentEdit(identifier, []))
        change.edits = [*change.edits, lsp.TextEdit(at, new_id)]
    move = lsp.RenameFile(project.uri(decision.path), project.uri(new_path))
    return lsp.WorkspaceEdit(document_changes=[*changes.values(), move])


def _validate_new_id(project: Project, decision: Decision, new_id: str, new_path: str) -> None:
    if not re.fullmatch(ID_PATTERN, new_id) or not project.index.is_decision(new_path):
        raise _refusal(f"`{new_id}` cannot be an id. Use words and hyphens, such as `row-format`.")
    taken = project.index.catalog.resolve(new_id, decision.path)
    if taken not in (None, decision) or (project.root / new_path).exists():
        raise _refusal(f"There is already a decision `{new_id}`.")


def _citations(
    project: Project, decision: Decision, new_id: str
) -> Iterator[tuple[EditorDocument, lsp.Range]]:
    keeps_number = number_of(new_id) == number_of(decision.id)
    for path, citations in project.citing(decision).items():
        document = project.document(path)
        for citation in citations:
            if citation.plain and not keeps_number:
                raise _refusal(f"{path} cites this record as `{citation.id}`, so keep its number.")
            by_number = citation.plain or (citation.id != decision.id and number_of(citation.id))
            if not (by_number and keeps_number):
                yield document, document.id_range(citation)


def _mentions(project: Project, decision: Decision) -> Iterator[tuple[EditorDocument, lsp.Range]]:
    """The places where other decisions name this one as their successor, or link to it."""
    id = re.escape(decision.id)
    mention = re.compile(rf"(?im)(?:^superseded[-_ ]by[ \t]*:\W*|[(/](?={id}\.md))({id})(?![\w+-])")
    catalog = project.index.catalog
    for path in catalog.files:
        if catalog.resolve(decision.id, path) is decision:
            document = project.document(path)
            offsets = [found.start(1) for found in mention.finditer(document.source.text)]
            for place in document.source.positions_of(offsets):
                yield document, document.span(*place, len(decision.id))


def _refusal(message: str) -> JsonRpcException:
    return JsonRpcException(message, lsp.LSPErrorCodes.RequestFailed)
