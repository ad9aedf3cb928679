import pytest

from tests.support.repositories import git
from tests.support.shell import Shell


@pytest.fixture
def shell(user, tmp_path):
    with Shell(user.root, tmp_path) as shell:
        yield shell


async def test_the_diff_is_a_patch_of_the_verified_work_alone(user, shell):
    user.git("config", "diff.noprefix", "true")
    user.git("config", "color.ui", "always")
    user.write({"SPEC.md": "private\n"})
    async with user.run(include_dirty=True) as run:
        await run.land({"a.txt": "new\n", "logo.png": b"\0\1\2"})
        await run.land({"later.txt": "later\n"}, green=False)
    git(user.root, "apply", input=shell.coase("diff").encode())
    assert user.status == [" M a.txt", "?? SPEC.md", "?? logo.png"]
    assert "later.txt" in shell.coase("diff", "--all", "--stat")


async def test_a_files_escape_codes_do_not_reach_the_terminal(user, shell):
    async with user.run() as run:
        await run.land({"a.txt": "\x1b]0;title\x07hello\x1b[2J\n"})
    with shell.terminal("diff") as terminal:
        assert terminal.exit_status() == 0
    assert (
        "+hello" in terminal.shown and "[2J" not in terminal.shown and "]0;" not in terminal.shown
    )
