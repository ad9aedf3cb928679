"""Crashes in the middle of an update, where a blocking filter holds git with some files written."""

import contextlib
import os
import subprocess
import sys

import psutil
import pytest

from tests.support.shell import eventually

FOLLOW = """
import sys
from pathlib import Path
from coase.delivery.move_process import Move
from coase.delivery.worktree import UserWorktree
ref, step = "refs/heads/coase/r1", tuple(sys.argv[1:])
UserWorktree(Path.cwd()).move(Move("follow", (ref, ref), step, step, step))
"""
NEW = {"a.txt": "new\n", "m.slow": "new\n", "z.txt": "new\n"}


@pytest.fixture
def gate(user, tmp_path):
    """A FIFO. The filter blocks until it is closed."""
    os.mkfifo(tmp_path / "gate")
    user.commit({".gitattributes": "*.slow filter=slow\n", "m.slow": "old\n"})
    return tmp_path / "gate"


@contextlib.asynccontextmanager
async def paused_update(user, gate):
    async with user.run(here=True) as run:
        await run.land(NEW)
        run.branch.unsaved = {"a.txt"}
    user.git("config", "filter.slow.smudge", f"cat '{gate}' >/dev/null; cat")
    arguments = [sys.executable, "-c", FOLLOW, run.state.base, run.state.tip]
    with (
        subprocess.Popen(arguments, cwd=user.root, start_new_session=True) as daemon,
        gate.open("w"),  # Returns once the filter has opened it too.
    ):
        assert (user.read("a.txt"), user.read("z.txt")) == ("new\n", None)
        user.git("config", "--unset", "filter.slow.smudge")
        yield psutil.Process(daemon.pid), run.state.tip


async def test_an_update_finishes_though_the_daemon_is_killed(user, gate):
    async with paused_update(user, gate) as (daemon, tip):
        os.killpg(daemon.pid, 9)
    eventually(lambda: not (user.root / ".git/index.lock").exists())
    assert user.git("rev-parse", "HEAD") == tip and user.status == []
    assert {name: user.read(name) for name in NEW} == NEW


async def test_an_update_that_a_power_cut_interrupted_is_finished_by_the_next_daemon(user, gate):
    async with paused_update(user, gate) as (daemon, _):
        processes = [daemon, *daemon.children(recursive=True)]
        for process in processes:  # All stop before any can tidy up after another.
            process.suspend()
        for process in processes:
            process.kill()
    user.write({"notes.txt": "edited since\n"})
    async with user.run(here=True) as run:
        await run.land({"a.txt": "newer\n"})
    assert user.git("rev-parse", "HEAD") == run.state.tip and user.status == [" M notes.txt"]
    assert {name: user.read(name) for name in NEW} == NEW | {"a.txt": "newer\n"}
