"""The next step that Coase suggests to the user, and its wording.

The journal stores only the step, so the wording can change without touching stored runs.
"""

from typing import Literal, TypeAlias

from coase.records.record import Record

StepKind: TypeAlias = Literal[
    "await_verification",
    "await_next_attempt",
    "apply",
    "resume",
    "resume_attempt",
    "fix_harness",
    "review_merge",
    "approve",
    "retry",
    "retry_skipped",
    "retry_on_tip",
    "retry_undo",
    "retry_with_turns",
    "retry_with_hint",
    "retry_with_model",
    "retry_harness",
    "read_log",
    "unblock",
    "resolve_dependency",
    "instruct_peers",
    "instruct_peers_and_resume",
    "raise_max_agents",
    "text",
]

_WORDING: dict[StepKind, str] = {
    "await_verification": "None: it is verified once its check passes on the trunk.",
    "await_next_attempt": "Its next attempt takes this up.",
    "apply": "Take the result with `coase apply`.",
    "resume": "`coase resume` tries again.",
    "resume_attempt": "`coase resume` goes on from its last turn.",
    "fix_harness": (
        "Check that it runs by itself, is logged in and is within its limits, then `coase resume`."
    ),
    "review_merge": "See it with `coase merges show {0}`.",
    "approve": "Overrule it with `coase approve {0}`, or `coase retry {0}`.",
    "retry": "`coase retry {0}` tries again.",
    "retry_skipped": "`coase retry {0}` brings it back.",
    "retry_on_tip": "`coase retry {0}` redoes it on top of that work.",
    "retry_undo": "`coase retry {0}` tries again to take it out.",
    "retry_with_turns": "`coase retry {0}` gives it as many again; `budget.max_turns` sets that.",
    "retry_with_hint": "Say what to do differently: `coase retry {0} --note HINT`.",
    "retry_with_model": "Try another model: `coase retry {0} --model MODEL`.",
    "retry_harness": "`coase retry {0}` goes on; add `--model MODEL` to try another.",
    "read_log": "See `coase log {0}`, then `coase retry {0} --note HINT`.",
    "unblock": "Clear what is in its way, then `coase retry {0} --note WHAT`.",
    "resolve_dependency": "It starts after `coase retry {0}` or `coase skip {0}`.",
    "instruct_peers": "Say what the peers should do about it: `coase say TEXT --to team`.",
    "instruct_peers_and_resume": (
        "Say what is missing with `coase say TEXT --to team`, then `coase resume`."
    ),
    "raise_max_agents": "Raise `budget.max_agents` in coase.toml, then `coase resume`.",
    "text": "{0}",
}


class NextStep(Record):
    kind: StepKind
    subject: str = ""
    """The id of the task or merge to act on. For `text`, the words that release 0.1.0 stored."""

    def __str__(self) -> str:
        return _WORDING[self.kind].format(self.subject)


def with_next_step(text: str, step: NextStep | None, separator: str = " ") -> str:
    return f"{text}{separator}{step}" if step else text
