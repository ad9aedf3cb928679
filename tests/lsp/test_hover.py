"""Hovering over a citation shows its decision, and what changed."""

import re

import pytest
from lsprotocol import types as lsp
from markdown_it import MarkdownIt

from coase.design.decisions import Decision
from coase_lsp.features.hover import describe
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


@pytest.mark.parametrize(
    "hostile",
    [
        "<img src=x onerror=alert(1)>",
        "<details>\n\n```\n<b>\n```\n\n<script>alert(1)</script>",
        "![a](https://example.com/a.png)",
        "[a](command:coase.apply) [b]( <file:///a> ) [c](&#99;ommand:a) <command:a>",
        "[a]\n\n[a]:\n  command:coase.apply",
        "> ```\n<b>bold</b>\x1b[2J",
        "!\x00[a](https://example.com/a.png) <\x1b[0mb>",
    ],
)
def test_a_decision_renders_no_html_image_or_command_link(hostile):
    shown = describe(Decision("a", "a.md", hostile, hostile, text=hostile))
    page = MarkdownIt().render(shown)
    assert set(re.findall(r"<(\w+)", page)) <= {"h3", "p", "pre", "code", "blockquote", "a"}
    assert all(link.startswith("https://") for link in re.findall('href="(.*?)"', page))
    assert "\x1b" not in shown


def test_a_decision_keeps_its_code_and_its_links_to_the_web():
    text = "See [it](https://example.com), as 1 < 2.\n\n```rust\nlet a: Vec<u8> = vec![1];\n```"
    assert text in describe(Decision("a", "a.md", "A", text=text))
