"""`coase skip`."""

from coase.cli.options import InRun, TaskId
from coase.cli.steering import steer
from coase.records.steering import Skip


def command(task: TaskId, run: InRun = None) -> None:
    """Take a task out of the run. Its draft is kept."""
    steer(run, Skip(task=task))
