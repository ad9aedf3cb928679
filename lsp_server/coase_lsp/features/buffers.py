"""Follows the text in the editor, saved or not."""

from lsprotocol import types as lsp

from coase_lsp.features.folders import open_around
from coase_lsp.server import Server


def register(server: Server) -> None:
    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: lsp.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        open_around(server, item.uri)
        if located := server.locate(item.uri):
            project, path = located
            server.publish(project, {path} | project.open(item.uri, path, item.text, item.version))

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: lsp.DidChangeTextDocumentParams) -> None:
        for project, path in server.holding(params.text_document.uri):
            version = params.text_document.version
            document = project.buffers[path].changed(params.content_changes, version)
            server.publish(project, {path} | project.put(document))

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: lsp.DidCloseTextDocumentParams) -> None:
        for project, path in server.holding(params.text_document.uri):
            server.publish(project, {path} | project.close(path))
