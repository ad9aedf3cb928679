"""From a citation to its decision, and back."""

from lsprotocol import types as lsp

from tests.support.decisions import OLD, ROWS, ROWS_PATH
from tests.support.editor import Editor

FILES = (
    ROWS
    | OLD
    | {
        "a.py": "x = 1  # @design(rows v2), ADR-7\n",
        "b.rs": "\n// @design(rows v1)\n// @breaking(wide): offsets are wide\n",
        "doc/adr/0007-use-sqlite.md": "# 7. Use SQLite\n\n## Status\n\nAccepted\n",
    }
)


async def test_definitions_and_links_lead_to_the_decision(tmp_path):
    async with Editor.on(tmp_path, FILES) as editor:

        async def target(path, words):
            params = lsp.DefinitionParams(editor.id(path), editor.at(path, words))
            found = await editor.client.text_document_definition_async(params)
            return found and (found.uri, found.range.start.line)

        rows, record = editor.uri(ROWS_PATH), editor.uri("doc/adr/0007-use-sqlite.md")
        assert await target("a.py", "v2") == (rows, 4)
        assert await target("a.py", "ADR") == (record, 0)
        assert await target("docs/decisions/old.md", "rows") == (rows, 4)
        assert await target("a.py", "x") is None
        params = lsp.DocumentLinkParams(editor.id("a.py"))
        links = await editor.client.text_document_document_link_async(params)
        assert [link.target for link in links] == [rows, record]
        assert links[0].range.start == editor.at("a.py", "rows")


async def test_references_and_a_lens_lead_to_the_code(tmp_path):
    async with Editor.on(tmp_path, FILES) as editor:
        params = lsp.ReferenceParams(
            lsp.ReferenceContext(False), editor.id(ROWS_PATH), lsp.Position(0, 0)
        )
        found = await editor.client.text_document_references_async(params)
        assert [(each.uri, each.range.start) for each in found] == [
            (editor.uri(path), editor.at(path, "@design")) for path in ("a.py", "b.rs")
        ]
        (lens,) = await editor.client.text_document_code_lens_async(
            lsp.CodeLensParams(editor.id(ROWS_PATH))
        )
        assert lens.command.title == "2 citations, 1 stale"
        await editor.execute(lens.command)
        assert editor.offered == ["a.py:1", "b.rs:2"]
        (shown,) = editor.client.shown_documents
        assert (shown.uri, shown.selection) == (found[1].uri, found[1].range)


async def test_symbols_are_decisions_and_breakages(tmp_path):
    async with Editor.on(tmp_path, FILES) as editor:
        assert {each.name for each in await editor.symbols("")} == {
            "rows",
            "old",
            "0007-use-sqlite",
            "wide",
        }
        assert [each.name for each in await editor.symbols("about ROWS")] == ["rows"]
