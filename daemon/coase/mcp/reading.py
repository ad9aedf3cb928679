"""Tools that read what runs have left. None starts a daemon."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from coase.config.places import Places
from coase.design.adr import FOLDER_SETTINGS
from coase.design.decisions import Decision
from coase.git.repository import Repository
from coase.journal.progress import TaskProgress
from coase.journal.transcript import Transcript
from coase.mcp.arguments import Run, TaskId
from coase.records.errors import CoaseError, did_you_mean
from coase.records.tasks import Receipt
from coase.records.text import abridge
from coase.service.runs import open_journal, read_state, read_tasks, recall
from coase.workspace.index import CheckIndex
from coase.workspace.roots import load_check_options
from coase.workspace.scanner import FileScanner

_MAX_RUNS = 30
_MAX_RECEIPTS = 30
_OUTPUT_CHARACTERS = 1500
_TRANSCRIPT_CHARACTERS = 40_000
_OF_A_RUN = {"run", "state", "stop_reason", "spec", "branch", "started_at", "cost"}


class Reading:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def list_runs(self) -> object:
        """This workspace's recent runs, the latest last."""
        places = self._places
        if not places.journal.exists():
            return []
        with open_journal(places) as journal:
            recent = journal.runs()[-_MAX_RUNS:]
        return [recall(places, run).model_dump(include=_OF_A_RUN) for run in recent]

    def receipts(
        self,
        run: Run = None,
        task: TaskId | None = None,
        skip: Annotated[int, Field(ge=0, description="How many to pass over.")] = 0,
    ) -> object:
        """One receipt for each attempt: what it changed, and the check that Coase ran on it."""
        tasks = read_tasks(self._places, run)
        found = tasks.receipts() if task is None else _task(tasks, task).receipts
        page = found[skip : skip + _MAX_RECEIPTS]
        return {"receipts": [_brief(each) for each in page], "total": len(found)}

    def decisions(
        self,
        id: Annotated[str | None, Field(description="Read this one in full.")] = None,
        run: Annotated[str | None, Field(description="Look on this run's branch.")] = None,
    ) -> object:
        """The design decisions in the user's files, or those on a run's branch."""
        decisions = self._decisions(run)
        if id is None:
            return [
                {key: value for key, value in asdict(each).items() if key != "text"}
                for each in decisions.values()
            ]
        if id not in decisions:
            raise CoaseError(f"There is no decision `{id}`.{did_you_mean(id, decisions)}")
        return asdict(decisions[id])

    def transcript(self, task: TaskId, run: Run = None) -> str:
        """What a task's agent said and did. A long one loses its middle."""
        state = read_state(self._places, run)
        _task(state.tasks, task)
        with open_journal(self._places) as journal:
            text = Transcript.read(journal, state.run, task).as_text()
        return abridge(text, _TRANSCRIPT_CHARACTERS) or "No agent has started on this task."

    @property
    def _places(self) -> Places:
        return Places.around(self._folder)

    def _decisions(self, run: str | None) -> Mapping[str, Decision]:
        root = self._places.root
        if run is None:
            return FileScanner(root, load_check_options(root)).index(only=()).decisions
        tip = Repository(root).snapshot(read_state(self._places, run).tip)
        index = CheckIndex(load_check_options(root))
        for path in tip.paths():
            if path.endswith((".md", ".MD", *FOLDER_SETTINGS)) and (file := tip.file(path)):
                index.update(path, file.content)
        return index.decisions


def _task(tasks: Mapping[str, TaskProgress], id: str) -> TaskProgress:
    if id not in tasks:
        raise CoaseError(f"The run has no task `{id}`.{did_you_mean(id, tasks)}")
    return tasks[id]


def _brief(receipt: Receipt) -> dict[str, Any]:
    shown = receipt.model_dump()
    if receipt.verifier:
        shown["verifier"]["output"] = abridge(receipt.verifier.output, _OUTPUT_CHARACTERS)
    return shown
