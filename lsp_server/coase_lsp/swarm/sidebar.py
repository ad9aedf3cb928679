"""Sends `coase/status`, for a side bar and a status bar. Only tasks that changed are sent."""

from coase.api.enquiries import Spot, Survey
from coase.api.status import Status, TaskStatus
from coase.records.amounts import cost, money
from coase_lsp.project import Project
from coase_lsp.swarm.annotations import RunAnnotations
from coase_lsp.swarm.ui import EditorUI

_NO_RUN: dict[str, object] = {"run": None, "merges": [], "questions": [], "examiners": []}


class Sidebar:
    def __init__(self, ui: EditorUI, project: Project, annotations: RunAnnotations) -> None:
        self._ui = ui
        self._project = project
        self._annotations = annotations
        self._run: str | None = None
        self._tasks: tuple[TaskStatus, ...] = ()
        self._rest: dict[str, object] | None = None
        self._places: dict[Spot, object] = {}

    def update(self, status: Status | None, survey: Survey | None) -> None:
        if not self._ui.is_extended:
            return
        known = self._tasks if status and status.run == self._run else ()
        self._run, self._tasks = (status.run, status.tasks) if status else (None, ())
        tasks = [
            _task(task)
            for index, task in enumerate(self._tasks)
            if index >= len(known) or task != known[index]
        ]
        rest = self._describe(status, survey) if status else _NO_RUN
        if tasks or rest != self._rest:
            self._rest = rest
            self._ui.send("coase/status", {"root": self._project.uri(""), "tasks": tasks, **rest})

    def _describe(self, status: Status, survey: Survey | None) -> dict[str, object]:
        merges = {each.merge.id: each.spot for each in survey.merges} if survey else {}
        questions = {each.question.id: each.spot for each in survey.questions} if survey else {}
        known, self._places = self._places, {}
        for spot in filter(None, (*merges.values(), *questions.values())):
            self._places[spot] = known.get(spot) or self._annotations.location(spot)
        return {
            "run": _run(status, survey),
            "merges": [
                each.model_dump(include={"id", "path", "tasks", "summary"})
                | self._location(merges.get(each.id))
                for each in status.pending_merges
            ],
            "questions": [
                each.model_dump(include={"id", "text", "assumption"})
                | self._location(questions.get(each.id))
                for each in status.questions
            ],
            "examiners": [each.model_dump() for each in status.examiners],
        }

    def _location(self, spot: Spot | None) -> dict[str, object]:
        return {"location": self._places[spot] if spot else None}


def _run(status: Status, survey: Survey | None) -> dict[str, object]:
    done, total = status.progress
    return {
        "id": status.run,
        "state": "planned" if status.plan_ready else status.state,
        "detail": status.detail,
        "caveats": [each.text for each in status.caveats],
        "branch": status.branch,
        "done": done,
        "total": total,
        "spent": cost(status.cost),
        "budget": money(status.budget.usd),
        "next": next_steps(status, survey),
    }


def _task(task: TaskStatus) -> dict[str, object]:
    shown = task.model_dump(include={"id", "parent", "title", "state", "blocker"})
    spent = cost(task) if task.attempts else None
    return shown | {"model": task.model or task.next_model, "spent": spent}


def next_steps(status: Status, survey: Survey | None) -> list[str]:
    """Returns the names of the commands that make sense now."""
    if status.state == "running":
        return ["pause", "stop", "say", "raiseBudget"]
    steps = {
        "resume": status.state != "verified",
        "showDiff": status.has_verified_work,
        "apply": status.has_verified_work and not (survey and survey.applied),
        "goBack": bool(survey and survey.on_branch and survey.origin),
        "say": status.state != "verified",
        "raiseBudget": status.state != "verified",
    }
    return [name for name, fits in steps.items() if fits]
