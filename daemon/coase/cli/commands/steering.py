"""The commands that send a run one request. Each is the function of its name."""

from typing import Annotated

import typer

from coase.api.status import Status
from coase.cli import screen
from coase.cli.options import AsJson, InRun, Run
from coase.cli.prompts import with_consent
from coase.cli.views.summary import in_brief
from coase.config.places import Places
from coase.records.steering import Action, Answer, Approve, Retire, Retry, Say, Skip, Withdraw
from coase.service import control
from coase.service.runs import current_workspace, get_status, list_runs

TaskId = Annotated[str, typer.Argument(metavar="TASK", help="A task's id, as `status` shows it.")]


def pause(run: Run = None, as_json: AsJson = False) -> None:
    """Pause a run once its calls in flight end. It spends nothing more until `coase resume`."""
    places = current_workspace()
    found = get_status(places, run)
    if found.state == "running":
        screen.warn("Pausing once the calls in flight end. `coase stop` would not wait.")
    _show_halted(places, control.pause(places, found.run), as_json=as_json)


def stop(run: Run = None, as_json: AsJson = False) -> None:
    """Stop a run at once. Its work is kept, and `coase resume` goes on with it."""
    places = current_workspace()
    _show_halted(places, control.stop(places, run), as_json=as_json)


def say(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What to say.")],
    to: Annotated[
        str | None,
        typer.Option(metavar="TASK", help="Whose agent to tell, if not the root planner."),
    ] = None,
    run: InRun = None,
) -> None:
    """Send a message to the root planner, or to another task's agent."""
    steer(run, Say(text=text, to=to))


def answer(
    question: Annotated[
        str, typer.Argument(metavar="ID", help="The question's id, as `status` shows it.")
    ],
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Your answer.")],
    run: InRun = None,
) -> None:
    """Answer a planner's question. Until you do, it works on its stated assumption."""
    steer(run, Answer(question=question, text=text))


def retry(
    task: TaskId,
    model: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Try with this model instead.")
    ] = None,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Tell the agent this first.")
    ] = None,
    run: InRun = None,
) -> None:
    """Give a task another attempt, from its kept draft."""
    steer(run, Retry(task=task, model=model, note=note))


def approve(task: TaskId, run: InRun = None) -> None:
    """Let a task that needs review land, in spite of its open findings."""
    steer(run, Approve(task=task))


def skip(task: TaskId, run: InRun = None) -> None:
    """Take a task out of the run. Its draft is kept."""
    steer(run, Skip(task=task))


def retire(
    tests: Annotated[
        list[str], typer.Argument(metavar="TEST...", help="A test's name, or its file or class.")
    ],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why it is no longer needed.")] = "",
    run: InRun = None,
) -> None:
    """Let a run delete these tests, even ones that it would otherwise have to fix."""
    steer(run, Retire(tests=tuple(tests), reason=reason))


def withdraw(
    check: Annotated[str, typer.Argument(metavar="CHECK", help="Its id, as `exam` shows it.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why its tests are wrong.")] = "",
    run: InRun = None,
) -> None:
    """Take a check out of the exam, with its tests. Its sections may then be untested."""
    steer(run, Withdraw(check=check, reason=reason))


def steer(run: str | None, action: Action) -> None:
    screen.say(with_consent(lambda: control.steer(current_workspace(), run, action)))


def _show_halted(places: Places, status: Status, *, as_json: bool) -> None:
    """Prints a paused or stopped run, and warns of other runs that are still spending."""
    if as_json:
        screen.show_json(status.as_json())
    else:
        screen.show(in_brief(status))
    for run in (each.run for each in list_runs(places) if each.state == "running"):
        screen.warn(f"Run {run} is still going. `coase stop {run}` stops it.")
