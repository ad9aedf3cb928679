"""A real editor, set up as the manual says."""

import json
import os
import re
import subprocess
import sysconfig
from pathlib import Path

from tests.support.decisions import ROWS, ROWS_PATH, write_files
from tests.support.programs import need

MANUAL = Path(__file__).parents[2] / "docs/editors.md"
STEPS = """
vim.cmd("filetype on")
vim.cmd.edit("a.py")
assert(vim.wait(60000, function() return #vim.diagnostic.get(0) > 0 end), "no diagnostic")
local shown = vim.diagnostic.get(0)[1]
vim.api.nvim_win_set_cursor(0, { shown.lnum + 1, shown.col })
vim.lsp.buf.definition()
assert(vim.wait(60000, function() return vim.fn.expand("%:e") == "md" end), "no jump")
local seen = { shown.code, shown.col, vim.fn.expand("%:."), vim.fn.getline(".") }
io.stdout:write(vim.json.encode(seen))
"""


def test_neovim_shows_a_diagnostic_and_jumps_to_the_decision(tmp_path):
    set_up = re.search(r"```lua\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    before = 'x = "😀"  # 설계 '
    root = tmp_path / "project"
    write_files(root, ROWS | {"a.py": f"{before}@design(rows v1)\n", "coase.toml": ""})
    write_files(tmp_path, {"steps.lua": set_up + STEPS})
    path = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
    done = subprocess.run(
        [need("nvim"), "--headless", "--clean", "-n", "-l", tmp_path / "steps.lua"],
        cwd=root,
        env={"PATH": path, "HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    expected = ["stale-reference", len(before.encode()), ROWS_PATH, "# About rows"]
    assert json.loads(done.stdout) == expected
