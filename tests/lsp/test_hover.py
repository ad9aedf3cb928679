"""Hovering over a citation shows its decision, and what changed."""

from lsprotocol import types as lsp

from tests.support.decisions import OLD, ROWS, ROWS_PATH, decision, write_files
from tests.support.editor import Editor
from tests.support.repositories import git


async def hover(editor, words):
    params = lsp.HoverParams(editor.id("a.py"), editor.at("a.py", words))
    return (await editor.client.text_document_hover_async(params)).contents.value


async def test_a_stale_citation_shows_what_changed_since_its_version(tmp_path):
    git(tmp_path, "init", "-q")
    for version, width in ((2, "16"), (2, "32"), (3, "48"), (4, "64")):
        text = f"Kept.\n\nOffsets have {width} bits."
        write_files(tmp_path, {ROWS_PATH: decision("rows", f"version: {version}", text=text)})
        git(tmp_path, "add", ".")
        git(tmp_path, "commit", "-qm", width)
    source = "# @design(rows v1) @design(rows v2) @design(rows v4) @design(old)\n"
    async with Editor.on(tmp_path, OLD | {"a.py": source}) as editor:
        assert "-Offsets have 32 bits.\n+Offsets have 64 bits." in await hover(editor, "v2")
        assert "not in git's history" in await hover(editor, "v1")
        assert "Superseded by `rows`" in await hover(editor, "old")
        current = await hover(editor, "v4")
        assert "About rows" in current and "64 bits" in current and "Changed" not in current


async def test_an_unsaved_change_shows_without_git_and_images_are_not_fetched(tmp_path):
    async with Editor.on(tmp_path, ROWS | {"a.py": "# @design(rows v2)\n"}) as editor:
        editor.replace(ROWS_PATH, "Because.", "See ![it](plan.png).")
        assert "![" not in await hover(editor, "v2")
        editor.replace(ROWS_PATH, "version: 2", "version: 3")
        assert "-Because.\n+See" in await hover(editor, "v2")
