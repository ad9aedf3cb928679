"""A pytest-lsp client on a real `coase lsp`, with the editor behaviour that tests need."""

import asyncio
import contextlib
import os
import re

import pytest_lsp
from lsprotocol import types as lsp
from pygls.protocol import default_converter
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES

from tests.support.decisions import COASE, write_files

_TIMEOUT_SECONDS = 30


class Editor:
    experimental = None
    """The capabilities that it has beyond the protocol's own."""

    def __init__(self, root):
        self.root = root
        self.texts = {}
        self.offered = []
        """The choices that the server last asked the user to pick from. The last one is picked."""
        self.refreshes = 0
        """How often the server has asked the editor to fetch its lenses again."""
        self.client = pytest_lsp.LanguageClient(converter_factory=default_converter)
        self._message_received = asyncio.Event()
        self._version = 0
        own = {
            lsp.WINDOW_SHOW_MESSAGE_REQUEST: self._pick,
            lsp.WORKSPACE_CODE_LENS_REFRESH: self._count_refresh,
        }
        for method, handler in (DEFAULT_CLIENT_FEATURES | own).items():
            self.client.feature(method)(self._signalling(handler))

    @classmethod
    @contextlib.asynccontextmanager
    async def on(cls, root, files=None, profile="visual-studio-code", folders=("",)):
        write_files(root, files or {})
        editor = cls(root)
        environment = os.environ | {"XDG_CONFIG_HOME": str(root / ".no-config")}
        await editor.client.start_io(*COASE, "lsp", "--stdio", env=environment)
        try:
            params = lsp.InitializeParams(
                capabilities=pytest_lsp.client_capabilities(profile),
                workspace_folders=[editor.folder(name) for name in folders],
            )
            params.capabilities.experimental = cls.experimental
            await editor.client.initialize_session(params)
            await editor.symbols("")  # Answered once every folder is loaded.
            yield editor
        finally:
            await editor.client.shutdown_session()
            await editor.client.stop()

    def uri(self, path):
        return (self.root / path).as_uri()

    def id(self, path):
        return lsp.TextDocumentIdentifier(self.uri(path))

    def folder(self, name):
        return lsp.WorkspaceFolder(self.uri(name), name)

    def text(self, path):
        return self.texts[path] if path in self.texts else (self.root / path).read_bytes().decode()

    def open(self, path, text=None):
        self.texts[path] = self.text(path) if text is None else text
        item = lsp.TextDocumentItem(self.uri(path), "", self._version, self.texts[path])
        self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(item))

    def close(self, path):
        del self.texts[path]
        self.client.text_document_did_close(lsp.DidCloseTextDocumentParams(self.id(path)))

    def change(self, path, *edits):
        """Make edits in a buffer, from the last to the first. Columns are in UTF-16."""
        if path not in self.texts:
            self.open(path)
        edits = sorted(edits, key=lambda edit: edit.range.start, reverse=True)
        for edit in edits:
            text = self.texts[path]
            start, end = (_offset(text, at) for at in (edit.range.start, edit.range.end))
            self.texts[path] = text[:start] + edit.new_text + text[end:]
        self._version += 1
        changes = [lsp.TextDocumentContentChangePartial(e.range, e.new_text) for e in edits]
        document = lsp.VersionedTextDocumentIdentifier(self._version, self.uri(path))
        self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))

    def replace(self, path, old, new):
        start = self.at(path, old)
        end = lsp.Position(start.line, start.character + _units(old))
        self.change(path, lsp.TextEdit(lsp.Range(start, end), new))

    def at(self, path, words):
        """Where these words first start, in UTF-16."""
        lines = self.text(path)[: self.text(path).index(words)].split("\n")
        return lsp.Position(len(lines) - 1, _units(lines[-1]))

    def apply(self, edit):
        paths = {self.uri(path): path for path in self._known_paths()}
        for uri, edits in (edit.changes or {}).items():
            self.change(paths[uri], *edits)
        for change in edit.document_changes or ():
            if isinstance(change, lsp.TextDocumentEdit):
                self.change(paths[change.text_document.uri], *change.edits)

    def diagnostics(self, path):
        return list(self.client.diagnostics.get(self.uri(path), ()))

    async def until(self, condition):
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            while not (result := condition()):
                self._message_received.clear()
                await self._message_received.wait()
        return result

    async def shows(self, path, *codes):
        """Wait until the file's diagnostics have exactly these codes."""
        await self.until(
            lambda: (
                self.uri(path) in self.client.diagnostics
                and tuple(each.code for each in self.diagnostics(path)) == codes
            )
        )
        return self.diagnostics(path)

    async def actions(self, path, words, only=None):
        """The code actions on offer at these words, by title."""
        at = self.at(path, words)
        params = lsp.CodeActionParams(
            self.id(path), lsp.Range(at, at), lsp.CodeActionContext([], only)
        )
        return {
            each.title: each for each in await self.client.text_document_code_action_async(params)
        }

    async def lenses(self, path):
        """The commands of the file's lenses, by line and title."""
        found = await self.client.text_document_code_lens_async(lsp.CodeLensParams(self.id(path)))
        return {(each.range.start.line, each.command.title): each.command for each in found}

    async def refreshed(self):
        """Wait for the next request to fetch lenses."""
        before = self.refreshes
        await self.until(lambda: self.refreshes > before)

    async def symbols(self, query):
        return await self.client.workspace_symbol_async(lsp.WorkspaceSymbolParams(query))

    async def execute(self, command):
        params = lsp.ExecuteCommandParams(command.command, command.arguments)
        return await self.client.workspace_execute_command_async(params)

    def _known_paths(self):
        return [*self.texts, *(str(file.relative_to(self.root)) for file in self.root.rglob("*"))]

    def _pick(self, client, params):
        self.offered = [action.title for action in params.actions]
        return params.actions[-1]

    def _count_refresh(self, client, params):
        self.refreshes += 1

    def _signalling(self, handler):
        def handle(params):
            self._message_received.set()
            return handler(self.client, params)

        return handle


def _units(text):
    return len(text.encode("utf-16-le")) // 2


def _offset(text, position):
    lines = re.findall(r"[^\n]*\n?", text)
    before = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
    return sum(map(len, lines[: position.line])) + len(before)
