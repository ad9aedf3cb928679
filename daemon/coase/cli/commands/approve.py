"""`coase approve`."""

from coase.cli.options import InRun, TaskId
from coase.cli.steering import steer
from coase.records.steering import Approve


def command(task: TaskId, run: InRun = None) -> None:
    """Let a task that needs review land, in spite of its open findings."""
    steer(run, Approve(task=task))
