"""Lenses catch up in an editor that drops requests to refresh them, as VS Code does."""

from tests.support.decisions import ROWS, ROWS_PATH, write_files
from tests.support.editor import Editor


async def titles(editor, path):
    return [title for _, title in await editor.lenses(path)]


async def test_a_refresh_is_repeated_while_the_editor_holds_old_lenses(tmp_path):
    async with Editor.on(tmp_path, ROWS) as editor:
        editor.open(ROWS_PATH)
        assert await titles(editor, ROWS_PATH) == ["0 citations"]
        before = editor.refreshes

        write_files(tmp_path, {"a.py": "# @design(rows v2)\n"})

        await editor.until(lambda: editor.refreshes > before)
        await editor.refreshed()
        assert await titles(editor, ROWS_PATH) == ["1 citation"]


async def test_an_editor_that_forgets_to_ask_after_opening_or_editing_is_reminded(tmp_path):
    async with Editor.on(tmp_path, {"SPEC.md": "# One\n"}) as editor:
        editor.open("SPEC.md")
        await editor.refreshed()
        assert len(await titles(editor, "SPEC.md")) == 1

        editor.replace("SPEC.md", "# One", "# One\n# Two")

        await editor.refreshed()
        assert len(await titles(editor, "SPEC.md")) == 2
