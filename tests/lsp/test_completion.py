"""Ids complete where a decision is named, and only there."""

from lsprotocol import types as lsp

from tests.support.decisions import OLD, ROWS, decision
from tests.support.editor import Editor


async def test_ids_in_force_complete_with_their_version(tmp_path):
    async with Editor.on(tmp_path, ROWS | OLD) as editor:

        async def complete(path, text):
            editor.open(path, text)
            at = editor.at(path, "|")
            editor.replace(path, "|", "")
            params = lsp.CompletionParams(editor.id(path), at)
            items = await editor.client.text_document_completion_async(params)
            editor.change(path, *(item.text_edit for item in items))
            return editor.text(path)

        assert await complete("a.py", "# 😀 @design(|\n") == "# 😀 @design(rows v2)\n"
        assert await complete("b.py", "# @design(r|) so\n") == "# @design(rows v2) so\n"
        assert await complete("c.py", "# @design(o|ld v7)\n") == "# @design(rows v2)\n"
        assert await complete("d.py", "s = '@design(|'\n") == "s = '@design('\n"
        text = await complete("docs/decisions/e.md", decision("e", "superseded-by: |"))
        assert "superseded-by: rows\n" in text
