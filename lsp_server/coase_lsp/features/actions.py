"""Collects code actions from every registered source."""

from collections.abc import Sequence

from lsprotocol import types as lsp

from coase_lsp.documents import EditorDocument
from coase_lsp.project import Project
from coase_lsp.server import Server


def register(server: Server) -> None:
    def gather(project: Project, document: EditorDocument, at: lsp.Range) -> list[lsp.CodeAction]:
        return [each for source in server.action_sources for each in source(project, document, at)]

    @server.feature(lsp.TEXT_DOCUMENT_CODE_ACTION)
    async def actions(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
        found = await server.query(params.text_document.uri, gather, params.range)
        return [action for action in found or () if _is_wanted(action, params.context.only)]


def _is_wanted(action: lsp.CodeAction, only: Sequence[str] | None) -> bool:
    return not only or (action.kind or "").startswith(tuple(only))
