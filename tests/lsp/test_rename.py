"""Renaming a decision renames its file and everything that names it."""

import pytest
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

from tests.support.decisions import OLD, ROWS, ROWS_PATH, decision
from tests.support.editor import Editor


async def rename(editor, path, words, name):
    params = lsp.RenameParams(editor.id(path), editor.at(path, words), name)
    return await editor.client.text_document_rename_async(params)


async def test_citations_supersessions_links_and_the_file_are_renamed(tmp_path):
    files = {
        "a.py": "rows = '😀'  # @design(rows v2) @design(rows-too)\n",
        "b.rs": "// @design(rows)\r\n",
        "docs/decisions/rows-too.md": decision("too", text="See [rows](rows.md), not arrows.md."),
    }
    async with Editor.on(tmp_path, ROWS | OLD | files) as editor:
        params = lsp.PrepareRenameParams(editor.id("a.py"), editor.at("a.py", "v2"))
        assert (
            await editor.client.text_document_prepare_rename_async(params)
        ).placeholder == "rows"
        edit = await rename(editor, "a.py", "v2", "row-format")
        editor.apply(edit)
        assert editor.text("a.py") == "rows = '😀'  # @design(row-format v2) @design(rows-too)\n"
        assert editor.text("b.rs") == "// @design(row-format)\r\n"
        assert "superseded-by: row-format\n" in editor.text("docs/decisions/old.md")
        assert "[rows](row-format.md), not arrows.md" in editor.text("docs/decisions/rows-too.md")
        moved = lsp.RenameFile(editor.uri(ROWS_PATH), editor.uri("docs/decisions/row-format.md"))
        assert edit.document_changes[-1] == moved


async def test_a_name_that_would_break_something_is_refused(tmp_path):
    record = "doc/adr/0007-sqlite.md"
    files = {record: "# SQLite\n", "a.py": "# ADR-7\n"}
    async with Editor.on(tmp_path, ROWS | OLD | files) as editor:
        for name, words in (("old", "already"), ("../out", "cannot be"), ("README", "cannot be")):
            with pytest.raises(JsonRpcException, match=words):
                await rename(editor, ROWS_PATH, "About", name)
        with pytest.raises(JsonRpcException, match="keep its number"):
            await rename(editor, record, "SQLite", "storage")
        assert len((await rename(editor, record, "SQLite", "0007-storage")).document_changes) == 1
