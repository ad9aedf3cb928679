"""Reads a task's receipts and its agents' transcripts."""

from typing import NamedTuple

from coase.config.places import Places
from coase.journal.progress import TaskProgress
from coase.journal.transcript import Transcript
from coase.models.messages import Message
from coase.records.tasks import Receipt
from coase.service.runs import load_state, open_journal


class AgentLog(NamedTuple):
    run: str
    role: str | None  # None, with no messages, if the agent has not started.
    messages: list[Message]  # From the system prompt on, also those that were later compressed.
    assistants: list[str]  # The ids of the task's reviewers, arbiters and advisers.


def get_task(places: Places, run: str | None, task: str) -> TaskProgress:
    return load_state(places, run).find_task(task)


def get_receipts(places: Places, run: str | None, task: str | None) -> list[Receipt]:
    """Returns one task's receipts, or with None every task's."""
    if task is None:
        return load_state(places, run).tasks.receipts()
    return get_task(places, run, task).receipts


def get_log(places: Places, run: str | None, agent: str) -> AgentLog:
    """A task's own agent has the task's id."""
    with open_journal(places) as journal:
        run = journal.find(run)
        agents, transcript = journal.agents(run), Transcript.read(journal, run, agent)
    assistants = [each for each in agents if each.startswith(f"{agent}/")]
    if not (start := transcript.start):
        load_state(places, run).find_task(agent, agents)
        return AgentLog(run, None, [], assistants)
    opening = [
        {"role": "system", "content": start.system},
        {"role": "user", "content": start.opening},
    ]
    return AgentLog(run, start.role, opening + transcript.messages, assistants)
