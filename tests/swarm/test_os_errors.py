"""Only a failing disk pauses a run. Any other `OSError` fails the task that met it."""

import errno
import os

from coase.swarm.landing.draft_checker import DraftChecker
from tests.support.scripts import FINISH, task, write


def run_with_error(swarm, monkeypatch, code):
    """Runs one task, whose first `finish` raises an `OSError`."""

    async def fail(*_):
        raise OSError(code, os.strerror(code))

    swarm.create()
    swarm.scripts.plan(task("a", "a"))
    swarm.scripts["worker"] = [[write("a", "a"), FINISH]]
    with monkeypatch.context() as patch:
        patch.setattr(DraftChecker, "format", fail)
        return swarm.run()


def test_a_failing_disk_pauses_the_run_and_fails_no_task(swarm, monkeypatch):
    run = run_with_error(swarm, monkeypatch, errno.EIO)

    assert (run.phase, run.error_cause) == ("paused", "disk") and "Free some space" in run.detail
    assert (swarm.receipt("a").failure_class, swarm.receipt("a").error_cause) == (None, "disk")
    assert swarm.resume().phase == "verified"


def test_another_os_error_is_an_internal_failure_of_its_task(swarm, monkeypatch):
    run = run_with_error(swarm, monkeypatch, errno.EMFILE)
    swarm.expects_internal_failure = True

    assert run.phase != "paused" and "Free some space" not in run.detail
    assert (swarm.state_of("a"), swarm.receipt("a").failure_class) == ("failed", "internal")
    assert "Too many open files" in swarm.receipt("a").blocker
