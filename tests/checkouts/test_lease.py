"""A checkout that is leased to a harness."""

import psutil

from coase.checkouts.jobs import HarnessCommand
from tests.support.checkouts import output


async def test_a_harness_uses_its_pipes_blocks_no_command_and_leaves_no_process(
    make_workspace, mode
):
    workspace = make_workspace({"a": "text"})
    script = "setsid sleep 600 & read word; echo $word; wait"
    harness = HarnessCommand(("/bin/sh", "-c", script), {}, (), ())

    async with workspace.pool(mode, run={"workers": 1}) as pool, pool.lease("harness") as lease:
        await lease.sync(workspace.draft(), "")
        before = set(psutil.Process().children(recursive=True))
        async with lease.start_harness(harness) as process:
            await process.input.send(b"hello\n")
            assert await process.output.receive() == b"hello\n"
            started = set(psutil.Process().children(recursive=True)) - before
            assert await output(pool, workspace.draft(), "cat a") == "text"

        assert len(started) >= 3 and not any(each.is_running() for each in started)
