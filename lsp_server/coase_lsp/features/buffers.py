"""Tracks the text of the documents that are open in the editor, saved or not."""

from lsprotocol import types as lsp

from coase_lsp.documents import EditorDocument
from coase_lsp.features.folders import open_project_of
from coase_lsp.project import Project
from coase_lsp.server import Server


def register(server: Server) -> None:
    def notify_listeners(project: Project, path: str) -> None:
        for listener in server.buffer_listeners:
            listener(project, path)

    @server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: lsp.DidOpenTextDocumentParams) -> None:
        item = params.text_document
        server.unassigned[item.uri] = EditorDocument.of(
            item.uri, "", item.text, server.encoding, item.version
        )
        open_project_of(server, item.uri)
        server.assign_documents()
        if found := server.find_open(item.uri):
            notify_listeners(found[0], found[1].path)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: lsp.DidChangeTextDocumentParams) -> None:
        uri, version = params.text_document.uri, params.text_document.version
        if found := server.find_open(uri):
            project, document = found
            affected = project.update_buffer(document.changed(params.content_changes, version))
            server.publish(project, {document.path} | affected)
            notify_listeners(project, document.path)
        elif uri in server.unassigned:
            server.unassigned[uri] = server.unassigned[uri].changed(params.content_changes, version)

    @server.feature(lsp.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: lsp.DidCloseTextDocumentParams) -> None:
        server.unassigned.pop(params.text_document.uri, None)
        if found := server.find_open(params.text_document.uri):
            project, document = found
            server.publish(project, {document.path} | project.close(document.path))
            notify_listeners(project, document.path)
