"""Follows the text in the editor, saved or not."""

from lsprotocol import types as lsp

from coase_lsp.documents import Document
from coase_lsp.features.folders import open_around
from coase_lsp.project import Project
from coase_lsp.server import Server


def register(server: Server) -> None:
    def announce(project: Project, path: str) -> None:
        for listener in server.buffer_listeners:
            listener(project, path)

    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: lsp.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        server.strays[item.uri] = Document.of(
            item.uri, "", item.text, server.encoding, item.version
        )
        open_around(server, item.uri)
        server.house_strays()
        if held := server.holder_of(item.uri):
            announce(held[0], held[1].path)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: lsp.DidChangeTextDocumentParams) -> None:
        uri, version = params.text_document.uri, params.text_document.version
        if held := server.holder_of(uri):
            project, document = held
            affected = project.put(document.changed(params.content_changes, version))
            server.publish(project, {document.path} | affected)
            announce(project, document.path)
        elif uri in server.strays:
            server.strays[uri] = server.strays[uri].changed(params.content_changes, version)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: lsp.DidCloseTextDocumentParams) -> None:
        server.strays.pop(params.text_document.uri, None)
        if held := server.holder_of(params.text_document.uri):
            project, document = held
            server.publish(project, {document.path} | project.close(document.path))
            announce(project, document.path)
