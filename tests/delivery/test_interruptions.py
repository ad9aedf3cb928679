"""Signals that reach the real `coase apply` while a hook is running."""

import contextlib
import os
import shlex
import signal
import subprocess
import sys

import pytest

from coase.git.repository import Repository
from tests.support.repositories import edits

# The test's own process may ignore these signals, as under `nohup` or in a background job.
MAIN = """
import signal
from coase.cli.main import main
signal.signal(signal.SIGHUP, signal.SIG_DFL)
signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
COASE = [sys.executable, "-c", MAIN]


@pytest.fixture
async def gate(user, tmp_path):
    """A FIFO for a hook to block on. The user is on a run's branch, and `main` has moved."""
    user.write({"notes.txt": "uncommitted\n"})
    async with user.run(here=True) as run:
        await run.land({"new.txt": "new\n"})
    repository = Repository(user.root)
    main = repository.snapshot("main")
    repository.commit(main, edits({"pulled.txt": "pulled\n"}), "Pulled", "refs/heads/main")
    os.mkfifo(tmp_path / "gate")
    return tmp_path / "gate"


@contextlib.contextmanager
def apply_in_hook(user, gate, hook="pre-commit"):
    user.hook(hook, f"exec cat '{gate}'")
    with (
        subprocess.Popen([*COASE, "apply"], start_new_session=True) as process,
        gate.open("w"),  # Returns once the hook has opened it too.
    ):
        user.write({f".git/hooks/{hook}": None})
        yield process


def coase(*arguments):
    return subprocess.run([*COASE, *arguments], capture_output=True, text=True, check=True)


@pytest.mark.parametrize(
    ("number", "send", "hook"),
    [
        (signal.SIGHUP, os.killpg, "pre-commit"),
        (signal.SIGINT, os.killpg, "commit-msg"),
        (signal.SIGTERM, os.kill, "pre-commit"),
        (signal.SIGTERM, os.killpg, "pre-merge-commit"),
    ],
)
def test_a_signal_during_a_hook_changes_nothing(user, gate, number, send, hook):
    before = user.snapshot()
    with apply_in_hook(user, gate, hook) as process:
        send(process.pid, number)
        assert process.wait()
    assert user.snapshot() == before and user.read(".git/MERGE_HEAD") is None


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_the_next_command_tidies_up_after_a_kill(user, gate, send):
    before = user.snapshot()
    with apply_in_hook(user, gate) as process:
        assert coase("status").stderr == "" and user.read(".git/MERGE_HEAD")
        send(process.pid, signal.SIGKILL)
        process.wait()
        assert "interrupted before its commit. Nothing has changed" in coase("status").stderr
    assert user.snapshot() == before and user.read(".git/MERGE_HEAD") is None


@pytest.mark.parametrize("then", ["edit", "abort", "commit"])
def test_what_the_user_does_after_a_kill_is_left_as_it_is(user, gate, then):
    with apply_in_hook(user, gate) as process:
        os.killpg(process.pid, signal.SIGKILL)
    if then == "edit":
        user.write({"pulled.txt": "mine\n"})
    elif then == "abort":
        user.git("merge", "--abort")
    else:
        user.hook("pre-commit", shlex.join([*COASE, "status"]))
        user.git("commit", "-m", "Finish")
        assert user.git("show", "main^2:new.txt") == "new"
    before = user.snapshot()
    assert ("still staged" in coase("status").stderr) == (then == "edit")
    assert user.snapshot() == before and user.read(".git/MERGE_HEAD") is None
    assert user.read("notes.txt") == "uncommitted\n"
