"""What a status means to the user."""

from coase.api.enquiries import Survey
from coase.api.status import Cost, Status, TaskStatus
from coase.records.tasks import ON_TRUNK
from coase_lsp.swarm.ui import money


def spent(cost: Cost | TaskStatus) -> str:
    """An external harness may not say what it cost, and that is not the same as nothing."""
    if not cost.unpriced_calls:
        return money(cost.usd)
    return f"{money(cost.usd)} + unknown" if cost.usd else "unknown"


def tally(status: Status) -> tuple[int, int]:
    """How many tasks have landed, and how many there are. The root counts only when it is alone."""
    tasks = [each for each in status.tasks[1:] or status.tasks if each.state != "killed"]
    return sum(each.state in ON_TRUNK for each in tasks), len(tasks)


def next_steps(status: Status, survey: Survey | None) -> list[str]:
    """The commands that make sense now."""
    if status.state == "running":
        return ["pause", "stop", "say", "raiseBudget"]
    gained = status.green != status.base and not status.plan_ready
    steps = {
        "resume": status.state != "verified",
        "showDiff": gained,
        "apply": gained and not (survey and survey.applied),
        "goBack": bool(survey and survey.on_branch and survey.origin),
        "say": status.state != "verified",
        "raiseBudget": status.state != "verified",
    }
    return [name for name, fits in steps.items() if fits]
