"""Someone who follows runs in an editor that has only the protocol's own methods."""

import ast
import asyncio
from pathlib import Path
from urllib.parse import unquote, urlsplit

from lsprotocol import types as lsp

from tests.support.editor import Editor
from tests.support.shell import eventually


class User(Editor):
    """Picks the choices in `wishes`, each once, and leaves other questions unanswered."""

    def __init__(self, root):
        super().__init__(root)
        self.wishes = []
        self.questions = []

        @self.client.feature(lsp.WORKSPACE_APPLY_EDIT)
        def apply_edit(params):
            self.apply(params.edit)
            return lsp.ApplyWorkspaceEditResult(applied=True)

    def _pick(self, client, params):
        self.questions.append(params.message)
        self.offered = [each.title for each in params.actions]
        for each in params.actions:
            if (label := each.title.partition(" · ")[0]) in self.wishes:
                self.wishes.remove(label)
                return each
        return None

    async def do(self, name, path="SPEC.md", **fields):
        await self.execute(lsp.Command("", name, arguments=[{"uri": self.uri(path), **fields}]))

    async def choose(self, path, words, title):
        """lsprotocol reads an action that has a command as a command, with the real one as text."""
        command = ast.literal_eval((await self.actions(path, words))[title].command)
        await self.execute(lsp.Command(**command))

    async def hears(self, words):
        def heard():
            said = [*self.questions, *(each.message for each in self.client.messages)]
            return next((each for each in said if words in each), None)

        return await asyncio.to_thread(eventually, heard)

    async def sees(self, path, words, title):
        """Wait for a lens above these words, and return all there. Only a refresh brings news."""
        while True:
            seen, row = self.refreshes, self.at(path, words).line
            lenses = {
                name: each for (at, name), each in (await self.lenses(path)).items() if at == row
            }
            if title in lenses:
                return lenses
            await self.until(lambda seen=seen: self.refreshes > seen)

    @property
    def place(self):
        """Where the server last sent the cursor, with lines from 1."""
        shown = self.client.shown_documents[-1]
        return shown.uri.removeprefix(f"{self.uri('')}/"), shown.selection.start.line + 1

    @property
    def page(self):
        return Path(unquote(urlsplit(self.client.shown_documents[-1].uri).path)).read_text()
