"""Ends attempts that make no progress, and decides whether a failed task gets another."""

import re
from collections.abc import Sequence

from coase.agents.agent import Agent
from coase.journal.progress import TaskProgress
from coase.records.events import TaskReopened
from coase.records.next_steps import NextStep
from coase.records.tasks import Outcome, failed_outcome

MAX_FAILED_ATTEMPTS = 4
# A claim has no agent of its own, so it can be neither retried nor approved.
TELL_THE_PEERS = NextStep(kind="instruct_peers")
_IDLE_WARNING = 3
_IDLE_LIMIT = 6
_TURNS_WARNING = 5


class ProgressSupervisor:
    def __init__(self, max_turns: int) -> None:
        self._max_turns = max_turns

    def verdict(self, agent: Agent) -> Outcome | None:
        marks = agent.transcript.marks
        if idle_turns(marks) >= _IDLE_LIMIT:
            blocker = f"Its last {_IDLE_LIMIT} turns changed nothing and found nothing new."
            step = NextStep(kind="read_log", subject=agent.task)
            return failed_outcome("stuck", blocker, step, "no_progress")
        if len(marks) >= self._max_turns:
            blocker = f"It used all {self._max_turns} turns of its attempt."
            step = NextStep(kind="retry_with_turns", subject=agent.task)
            return failed_outcome("stuck", blocker, step, "turn_cap")
        return None

    def warning(self, agent: Agent) -> str | None:
        marks = agent.transcript.marks
        if idle_turns(marks) == _IDLE_WARNING:
            options = " Use `ask` for advice, or `give_up` and say what is in the way."
            return (
                f"Your last {_IDLE_WARNING} turns changed nothing and found nothing new. Try "
                "something different, or your attempt will be ended."
            ) + options * ("ask" in agent.role.tools)
        if marks and len(marks) == self._max_turns - _TURNS_WARNING:
            return f"You have {_TURNS_WARNING} turns left. Bring your work to an end."
        return None


def idle_turns(marks: Sequence[Sequence[str | None]]) -> int:
    """Count the latest turns that had only failed calls and results that were seen before."""
    seen: set[str | None] = {None}
    idle = 0
    for turn in marks:
        idle = idle + 1 if seen.issuperset(turn) else 0
        seen.update(turn)
    return idle


def deserves_another_attempt(progress: TaskProgress, failure: TaskReopened) -> bool:
    """Return false at the limit of attempts, or if the task has failed this way before."""
    earlier = [_signature(each) for each in progress.reopenings if each.evidence]
    return len(earlier) + 1 < MAX_FAILED_ATTEMPTS and _signature(failure) not in earlier


def _signature(failure: TaskReopened) -> tuple[object, ...]:
    evidence = failure.evidence
    # Numbers in a check's output are mostly times, lines and addresses.
    output = evidence and (evidence.command, re.sub(r"0x[0-9a-f]+|\d+", "", evidence.output))
    return failure.failure_class, output
