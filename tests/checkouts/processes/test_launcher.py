"""Commands stay within their limits, and none of their processes outlives them."""

import os
import signal
import subprocess
import sys
import uuid

import anyio
import psutil
import pytest

from coase.checkouts.jobs import ResourceLimits
from coase.checkouts.processes.checkout_process import MAX_OUTPUT_CHARACTERS
from tests.support.checkouts import output, run
from tests.support.programs import need

DAEMON = """
import anyio, pathlib, sys
from tests.support.checkouts import ScratchWorkspace, run
async def main():
    workspace = ScratchWorkspace(pathlib.Path(sys.argv[1]), address=sys.argv[4])
    async with workspace.pool(sys.argv[2]) as pool:
        await run(pool, workspace.draft(), sys.argv[3])
anyio.run(main)
"""


class BackgroundProcesses:
    """Processes that try to outlive their command: in the background, and in a new session."""

    def __init__(self):
        self._mark = f"600.{uuid.uuid4().int % 10**12}"
        escape = f"{need('setsid')} " if sys.platform == "linux" else ""
        self.command = f"trap '' TERM HUP; sleep {self._mark} & ({escape}sleep {self._mark} &) ;"

    def count(self):
        lines = (process.info["cmdline"] for process in psutil.process_iter(["cmdline"]))
        return sum(line == ["sleep", self._mark] for line in lines)

    async def until(self, count):
        with anyio.fail_after(120):
            while self.count() != count:
                await anyio.sleep(0.02)


async def test_a_command_that_wants_a_terminal_or_prints_without_end_ends(make_workspace, mode):
    workspace = make_workspace()
    async with workspace.pool(mode, limits=ResourceLimits(output_bytes=4 << 20)) as pool:
        quiet = "cat; git -p log --format=%s; printf '1%%\\r9%%\\r\\n\\033[31mred\\377' >&2"
        assert await output(pool, workspace.draft(), quiet) == "Start\n9%\nred\ufffd"
        endless = await run(pool, workspace.draft(), "echo first; yes")
        assert (await run(pool, workspace.draft(), "kill -9 $$")).exit_code == 137
        assert "NUL" in (await run(pool, workspace.draft(), "echo \0")).output
        assert "Put it in a file" in (await run(pool, workspace.draft(), ":" * 200_000)).output
    assert endless.exit_code != 0 and not endless.timed_out
    assert endless.output.startswith("first\n") and "printed over 4 MB" in endless.output
    assert len(endless.output) < MAX_OUTPUT_CHARACTERS + 100


async def test_memory_and_processes_are_capped(make_workspace, mode):
    workspace = make_workspace()
    hold = "python -c 'import time; held = b\"x\" * (40 << 20); time.sleep(600)'"
    async with workspace.pool(
        mode, limits=ResourceLimits(memory_bytes=70 << 20, processes=20)
    ) as pool:
        memory = await run(pool, workspace.draft(), f"{hold} & {hold}")
        processes = await run(
            pool, workspace.draft(), "for n in $(seq 30); do sleep 600 & done; wait"
        )
    assert memory.exit_code != 0 and "over 70 MB of memory" in memory.output
    assert processes.exit_code != 0 and "over 20 processes" in processes.output


async def test_no_process_survives_its_command_or_a_timeout(make_workspace, mode):
    workspace, background = make_workspace(), BackgroundProcesses()
    async with workspace.pool(mode) as pool:
        assert await output(pool, workspace.draft(), f"{background.command} echo done") == "done"
        assert background.count() == 0
        result = await run(pool, workspace.draft(), f"{background.command} wait", timeout=0.3)
        assert background.count() == 0
    assert result.timed_out and result.exit_code != 0


async def test_no_process_survives_a_cancellation(make_workspace, mode):
    workspace, background = make_workspace({"a": "1"}), BackgroundProcesses()
    async with workspace.pool(mode, run={"workers": 1}) as pool:
        async with anyio.create_task_group() as group:
            group.start_soon(run, pool, workspace.draft(), f"rm a; {background.command} wait")
            await background.until(2)
            group.cancel_scope.cancel()
        assert background.count() == 0
        assert await output(pool, workspace.draft(), "cat a") == "1"


@pytest.mark.usefixtures("make_workspace")
async def test_no_process_survives_a_killed_daemon(tmp_path, mode, address, pytestconfig):
    if mode != "off":
        need("bwrap")
    background = BackgroundProcesses()
    argv = [sys.executable, "-c", DAEMON, tmp_path, mode, f"{background.command} wait", address]
    with subprocess.Popen(argv, cwd=pytestconfig.rootpath, start_new_session=True) as daemon:
        try:
            await background.until(2)
            descendants = psutil.Process(daemon.pid).children(recursive=True)
        finally:
            os.killpg(daemon.pid, signal.SIGKILL)
    await background.until(0)
    assert len(descendants) > (0 if address else 2)
    with anyio.fail_after(120):
        while any(map(_is_alive, descendants)):
            await anyio.sleep(0.02)


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
