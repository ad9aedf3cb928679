import pytest

from tests.support.checkouts import check
from tests.support.runner_projects import PROJECTS


@pytest.fixture
def checked(make_workspace):
    """A function that runs a runner's check, or another command, on these files."""
    workspace = make_workspace({".gitignore": "target/\nbuild/\n"})

    async def run(runner, files, command=None):
        project = PROJECTS[runner]
        project.need()
        async with workspace.pool(project.sandbox, run={"setup": ""}) as pool:
            return await check(pool, workspace.draft(files), command or project.command)

    return run
