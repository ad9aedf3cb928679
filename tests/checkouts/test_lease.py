"""A checkout that is leased to a harness."""

import psutil

from coase.checkouts.jobs import HarnessCommand
from tests.support.checkouts import output
from tests.support.repositories import edits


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


async def test_a_harness_sees_a_work_trees_form_and_its_files_are_staged(make_workspace):
    rules = "*.bat eol=crlf\nprivate/** filter=locked\n"
    workspace = make_workspace({".gitattributes": rules, "a.bat": "1\n"})
    script = r"cp a.bat copy; printf '2\r\n' >> a.bat; mkdir private; echo 1 > private/a; echo"
    async with workspace.pool() as pool, pool.lease("harness") as lease:
        await lease.sync(workspace.draft(), "")
        harness = HarnessCommand(("/bin/sh", "-c", script), {}, (), ())
        async with lease.start_harness(harness) as process:
            await process.output.receive()
        result = await lease.collect(workspace.draft())
        assert result.edits == edits({"a.bat": "1\n2\n", "copy": "1\r\n"})
        assert "`locked` filter" in result.output
        assert not (await lease.collect(workspace.draft(result.edits))).edits

        without_rules = workspace.draft({".gitattributes": None})
        sizes = [await output(pool, d, "wc -c < a.bat") for d in (workspace.draft(), without_rules)]
        assert sizes == ["3", "2"]
