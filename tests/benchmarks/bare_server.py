"""A baseline pygls server that answers each keystroke with no diagnostics."""

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

server = LanguageServer("bare", "1")


def publish(document):
    params = lsp.PublishDiagnosticsParams(document.uri, [], document.version)
    server.text_document_publish_diagnostics(params)


@server.feature(lsp.TEXT_DOCUMENT_DID_OPEN)
def opened(params):
    publish(params.text_document)


@server.feature(lsp.TEXT_DOCUMENT_DID_CHANGE)
def changed(params):
    publish(params.text_document)


if __name__ == "__main__":
    server.start_io()
