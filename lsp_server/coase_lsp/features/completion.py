"""Completes the ids of decisions, inside a citation and after `superseded-by:`."""

import re

from lsprotocol import types as lsp

from coase.design.catalog import is_in_force
from coase.design.decisions import Decision
from coase.syntax.comments import Comments
from coase.syntax.source import TextPosition
from coase_lsp.documents import EditorDocument
from coase_lsp.features.hover import describe
from coase_lsp.project import Project
from coase_lsp.server import Server

_IN_CITATION = re.compile(r"@design\(([\w.+-]*)$")
_REST_OF_CITATION = re.compile(r"[\w.+-]*(?:(?: +v\d*)?\))?")
_IN_SUPERSEDED_BY = re.compile(r"(?i)^superseded[-_]by: +([\w.+-]*)$")
_REST_OF_ID = re.compile(r"[\w.+-]*")


def register(server: Server) -> None:
    @server.feature(lsp.TEXT_DOCUMENT_COMPLETION, lsp.CompletionOptions(trigger_characters=["("]))
    async def complete(params: lsp.CompletionParams) -> list[lsp.CompletionItem] | None:
        return await server.query(params.text_document.uri, _items, params.position)


def _items(
    project: Project, document: EditorDocument, at: lsp.Position
) -> list[lsp.CompletionItem]:
    row, column = document.text_position(at)
    line = document.line(row)
    typed = _IN_CITATION.search(line, 0, column)
    if typed and Comments(document.source).at(TextPosition(row, typed.start())):
        rest, template = _REST_OF_CITATION, "{0.id} v{0.version})"
    elif project.index.is_decision(document.path) and (
        typed := _IN_SUPERSEDED_BY.match(line[:column])
    ):
        rest, template = _REST_OF_ID, "{0.id}"
    else:
        return []
    after = rest.match(line, column)
    ends = (TextPosition(row, typed.start(1)), TextPosition(row, after.end() if after else column))
    replaced = lsp.Range(*map(document.position, ends))
    catalog = project.index.catalog
    return [
        _item(decision, lsp.TextEdit(replaced, template.format(decision)))
        for id in sorted(catalog.decisions)
        if (decision := catalog.resolve(id, document.path))
        and is_in_force(decision)
        and decision.path != document.path
    ]


def _item(decision: Decision, edit: lsp.TextEdit) -> lsp.CompletionItem:
    return lsp.CompletionItem(
        label=decision.id,
        kind=lsp.CompletionItemKind.Reference,
        detail=decision.title,
        documentation=lsp.MarkupContent(lsp.MarkupKind.Markdown, describe(decision)),
        text_edit=edit,
    )
