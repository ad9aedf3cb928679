"""Tools that start, watch and steer a run."""

import os
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from coase.api.client import Client, Tell
from coase.api.status import Status
from coase.cli.options import overrides
from coase.config.loading import load_layers
from coase.config.places import Places
from coase.mcp.arguments import Minutes, Run, TaskId, Usd
from coase.mcp.launches import Launch
from coase.records import steering
from coase.records.errors import CoaseError
from coase.records.runs import Caller, Order
from coase.service.runs import find_run, look
from coase.spec.loading import load_documents

PATIENCE_SECONDS = 40  # Many assistants give a call up after a minute.
_MAX_TASKS = 100


class Driving:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._launch: Launch | None = None  # One whose result the assistant has not had.
        self._launching = threading.Lock()

    def start_run(
        self,
        paths: Annotated[
            list[str] | None, Field(description="The spec: files, folders or FILE:FIRST-LAST.")
        ] = None,
        text: Annotated[str | None, Field(description="The spec itself, in Markdown.")] = None,
        mode: Literal["tree", "solo", "peers"] | None = None,
        workers: int | None = None,
        usd: Usd = None,
        minutes: Minutes = None,
        verify: Annotated[str | None, Field(description="The command that must pass.")] = None,
        plan_only: Annotated[bool, Field(description="Pause once there is a plan.")] = False,
    ) -> object:
        """Start building a spec, from the last commit, on a new branch. Give `paths` or `text`.

        What is left out comes from the user's settings.
        """
        places = self._places
        if not (names := [*(paths or ()), *["-"] * bool(text)]):
            raise CoaseError("There is no spec. Give `paths` or `text`.")
        documents = load_documents(names, self._folder, places.root, (text or "").encode)
        flags = overrides(
            run={"mode": mode, "workers": workers, "verify": verify},
            budget={"usd": usd, "minutes": minutes},
        )
        load_layers(places.root, flags)  # A bad setting is refused before a daemon is started.
        order = Order(
            environ=dict(os.environ), overrides=flags, documents=documents, plan_only=plan_only
        )
        return self._begin(lambda tell: Client(places).start(order, tell))

    def resume_run(self, run: Run = None, usd: Usd = None, minutes: Minutes = None) -> object:
        """Go on with a run that paused, stopped or failed. This also approves a plan."""
        places = self._places
        found, flags = find_run(places, run), overrides(budget={"usd": usd, "minutes": minutes})
        load_layers(places.root, flags)
        caller = Caller(environ=dict(os.environ), overrides=flags)
        return self._begin(lambda tell: Client(places).resume(found, caller, tell))

    def watch_run(
        self, run: Run = None, seconds: Annotated[float, Field(ge=0, le=3600)] = PATIENCE_SECONDS
    ) -> object:
        """How a run stands: its tasks, cost and open questions.

        It first waits up to `seconds` for the run to end or to ask a new question.
        """
        if (launch := self._launch) and not run:
            return self._outcome(launch, seconds)
        places = self._places
        status = look(places, run)
        if status.state == "running" and seconds:
            _wait_for_news(Client(places), status, seconds)
            status = look(places, status.run)
        return _shown(status)

    def stop_run(self, run: Run = None) -> object:
        """Stop a run. Its work is kept, and `resume_run` goes on from there."""
        return _shown(Client(self._places).stop(find_run(self._places, run)))

    def say(self, text: str, to: TaskId | None = None, run: Run = None) -> str:
        """Tell the root planner something, or the agent of the task `to`."""
        return self._steer(run, steering.Say(text=text, to=to))

    def answer(self, question: str, text: str, run: Run = None) -> str:
        """Answer the planner's question that has this id."""
        return self._steer(run, steering.Answer(question=question, text=text))

    def retry_task(self, task: TaskId, note: str | None = None, run: Run = None) -> str:
        """Give a task that failed another attempt, with a hint."""
        return self._steer(run, steering.Retry(task=task, note=note))

    @property
    def _places(self) -> Places:
        return Places.around(self._folder)

    def _steer(self, run: str | None, action: steering.Action) -> str:
        found, caller = find_run(self._places, run), Caller(environ=dict(os.environ))
        return Client(self._places).steer(found, caller, action)

    def _begin(self, request: Callable[[Tell], Status | str]) -> object:
        with self._launching:
            if self._launch:  # Or an impatient assistant would pay for the same run twice.
                raise CoaseError("You have not seen how the last start went. Call `watch_run`.")
            launch = self._launch = Launch(request)
        return self._outcome(launch, PATIENCE_SECONDS)

    def _outcome(self, launch: Launch, seconds: float) -> object:
        if not launch.ends_within(seconds):
            detail = "Setup and the first check are running. Call `watch_run`."
            return {"run": None, "state": "starting", "detail": detail, "told": launch.told}
        self._launch = None
        if isinstance(result := launch.result(), str):
            return result
        return _shown(look(self._places, result.run)) | {"told": launch.told}


def _wait_for_news(client: Client, known: Status, seconds: float) -> None:
    alarm = threading.Timer(seconds, client.hang_up)
    alarm.daemon = True
    alarm.start()
    try:
        for status in client.follow(known.run):
            if any(question not in known.questions for question in status.questions):
                return
    finally:
        alarm.cancel()


def _shown(status: Status) -> dict[str, Any]:
    """As `coase status --json`. Of very many tasks, those that are not verified come first."""
    shown = status.as_json()
    if (excess := len(status.tasks) - _MAX_TASKS) > 0:
        tasks = sorted(shown["tasks"], key=lambda task: task["state"] == "verified")
        shown |= {"tasks": tasks[:_MAX_TASKS], "more_tasks": excess}
    return shown
