"""The server follows folders and the disk, and runs nothing that a workspace names."""

import subprocess

from lsprotocol import types as lsp

from tests.support.decisions import COASE, ROWS, write_files
from tests.support.editor import Editor
from tests.support.repositories import git

STALE = "# @design(rows v1)\n"


async def test_a_branch_switch_and_other_changes_on_disk_are_followed(tmp_path):
    write_files(tmp_path, ROWS | {"src/a.py": "# @design(rows v2)\n", ".gitignore": "out/\n"})
    git(tmp_path, "init", "-q", "-b", "main")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "Start")
    git(tmp_path, "switch", "-qc", "bare")
    git(tmp_path, "rm", "-rq", "docs")
    git(tmp_path, "commit", "-qm", "Drop the decisions")
    async with Editor.on(tmp_path) as editor:
        await editor.shows("src/a.py", "unknown-decision")
        git(tmp_path, "switch", "-q", "main")
        await editor.shows("src/a.py")

        write_files(tmp_path, {"out/made.py": STALE, "new/deep/b.py": STALE})
        await editor.shows("new/deep/b.py", "stale-reference")
        (tmp_path / "new").rename(tmp_path / "moved")
        await editor.shows("moved/deep/b.py", "stale-reference")
        await editor.shows("new/deep/b.py")
        assert editor.diagnostics("out/made.py") == []

        write_files(tmp_path, {".gitignore": "moved/\n"})
        await editor.shows("out/made.py", "stale-reference")
        await editor.shows("moved/deep/b.py")


async def test_a_buffer_wins_over_its_file(tmp_path):
    async with Editor.on(tmp_path, ROWS | {"a.py": ""}) as editor:
        editor.open("a.py", STALE)
        await editor.shows("a.py", "stale-reference")
        write_files(tmp_path, {"a.py": "# @design(nowhere)\n", "b.py": STALE})
        await editor.shows("b.py", "stale-reference")
        await editor.shows("a.py", "stale-reference")


async def test_each_folder_has_its_own_decisions_and_may_come_and_go(tmp_path):
    write_files(tmp_path / "one", ROWS | {"a.py": STALE})
    write_files(tmp_path / "two", {"a.py": STALE})
    write_files(tmp_path / "three", {"a.py": ""})
    async with Editor.on(tmp_path, folders=("one", "two")) as editor:
        await editor.shows("one/a.py", "stale-reference")
        await editor.shows("two/a.py", "unknown-decision")
        editor.open("three/a.py", "# @megafile: unsaved\n")
        event = lsp.WorkspaceFoldersChangeEvent([editor.folder("three")], [editor.folder("two")])
        editor.client.workspace_did_change_workspace_folders(
            lsp.DidChangeWorkspaceFoldersParams(event)
        )
        await editor.shows("two/a.py")
        await editor.shows("three/a.py", "megafile-flagged")


async def test_without_a_folder_a_file_finds_its_own_workspace_even_through_a_link(tmp_path):
    write_files(tmp_path / "real", ROWS | {"src/a.py": STALE, "b.py": STALE})
    (tmp_path / "link").symlink_to("real")
    async with Editor.on(tmp_path / "link", folders=()) as editor:
        editor.open("src/a.py")
        await editor.shows("src/a.py", "stale-reference")
        await editor.shows("b.py", "stale-reference")


async def test_bad_settings_are_reported_and_corrected_ones_take_effect(tmp_path):
    files = {"coase.toml": "[check]\nmegafile_line = 2\n", "a.py": "a\nb\n# @design(nowhere)\n"}
    async with Editor.on(tmp_path, files) as editor:
        await editor.shows("a.py", "unknown-decision")
        assert "check.megafile_lines" in editor.client.messages[0].message
        write_files(tmp_path, {"coase.toml": "[check]\nmegafile_lines = 2\n"})
        await editor.shows("a.py", "megafile", "unknown-decision")


async def test_opening_a_workspace_runs_none_of_its_commands(tmp_path):
    command = f"touch {tmp_path}/ran"
    settings = "[run]\n" + "".join(
        f'{key} = "{command}"\n' for key in ("setup", "verify", "format")
    )
    write_files(
        tmp_path,
        ROWS | {"a.py": STALE, "coase.toml": settings, ".gitattributes": "* diff=x filter=x"},
    )
    git(tmp_path, "init", "-q")
    git(tmp_path, "add", ".")
    git(tmp_path, "commit", "-qm", "Start")
    for key in ("core.fsmonitor", "core.pager", "diff.x.textconv", "filter.x.smudge"):
        git(tmp_path, "config", key, command)
    async with Editor.on(tmp_path) as editor:
        editor.open("a.py")
        params = lsp.HoverParams(editor.id("a.py"), editor.at("a.py", "rows"))
        assert await editor.client.text_document_hover_async(params)
    assert not (tmp_path / "ran").exists()


async def test_a_folder_that_cannot_be_watched_is_reported_and_still_served(tmp_path):
    async with Editor.on(tmp_path, folders=("absent",)) as editor:
        await editor.until(lambda: editor.client.messages)
        assert "cannot watch" in editor.client.messages[0].message
        write_files(tmp_path, {"absent/a.py": STALE})
        created = lsp.FileEvent(editor.uri("absent/a.py"), lsp.FileChangeType.Created)
        editor.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams([created]))
        await editor.shows("absent/a.py", "unknown-decision")


def test_the_server_survives_nonsense_and_ends_with_its_input():
    shutdown = b'{"jsonrpc": "2.0", "id": 7, "method": "shutdown"}'
    frames = b"".join(b"Content-Length: %d\r\n\r\n%s" % (len(b), b) for b in (b"{", shutdown))
    done = subprocess.run([*COASE, "lsp"], input=frames, capture_output=True, check=False)
    assert b'"id": 7' in done.stdout


async def test_settings_in_a_folder_inside_the_repository_are_said_to_be_unread(tmp_path):
    git(tmp_path, "init", "-q")
    write_files(tmp_path, {"api/coase.toml": ""})
    async with Editor.on(tmp_path / "api") as editor:
        await editor.until(lambda: editor.client.messages)
        assert "api/coase.toml is not read" in editor.client.messages[0].message
