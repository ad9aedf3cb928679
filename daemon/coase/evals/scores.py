"""Reads a grader's score from its output or from its JUnit XML."""

import re

from coase.checkouts.jobs import CommandResult
from coase.records.text import abridge

_NUMBER = r"\d+(?:\.\d*)?(?:e-\d+)?|\.\d+"
_SCORE = re.compile(
    rf"^[ \t]*score[ \t]*[:=][ \t]*({_NUMBER})[ \t]*(?:(%)|/[ \t]*({_NUMBER}))?[ \t\r]*$",
    re.IGNORECASE | re.MULTILINE,
)


class NoScoreError(Exception):
    """The grader gave no score. The message has the reason and part of the output."""

    def __init__(self, reason: str, result: CommandResult) -> None:
        super().__init__(f"{reason}\n{abridge(result.output, 1500)}".rstrip())


def score_of(result: CommandResult, tests: int | None) -> float:
    """The score, from 0 to 1. If the XML has fewer than `tests` tests, the rest count as failed."""
    if result.setup_failed:
        raise NoScoreError("Setup failed.", result)
    if result.timed_out:
        raise NoScoreError("The grader did not end within `grader.timeout`.", result)
    # A test runner quotes source and what the code printed, either of which may read as a score.
    output = result.output.rstrip().rpartition("\n")[2] if result.tests else result.output
    if printed := _SCORE.findall(output):
        points, percent, maximum = printed[-1]
        whole = 100 if percent else float(maximum or 1)
        if not whole or float(points) > whole:
            raise NoScoreError("The score is not between 0 and 1.", result)
        return float(points) / whole
    if result.tests:
        return sum(result.tests.values()) / max(len(result.tests), tests or 0)
    raise NoScoreError("The grader printed no `score:` line, and wrote no JUnit XML.", result)
