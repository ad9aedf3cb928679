"""A grader's score, from what it printed or from its JUnit XML."""

import re

from coase.checkouts.results import CommandResult
from coase.records.text import abridge

_NUMBER = r"\d+(?:\.\d*)?(?:e-\d+)?|\.\d+"
_SCORE = re.compile(
    rf"^[ \t]*score[ \t]*[:=][ \t]*({_NUMBER})[ \t]*(?:(%)|/[ \t]*({_NUMBER}))?[ \t\r]*$",
    re.IGNORECASE | re.MULTILINE,
)


class NoScoreError(Exception):
    """Says why, with the end of the grader's output."""

    def __init__(self, reason: str, ran: CommandResult) -> None:
        super().__init__(f"{reason}\n{abridge(ran.output, 1500)}".rstrip())


def score_of(ran: CommandResult, tests: int | None) -> float:
    """From 0 to 1. Tests that are missing from the XML, of this many, count as failed."""
    if ran.setup_failed:
        raise NoScoreError("Setup failed.", ran)
    if ran.timed_out:
        raise NoScoreError("The grader did not end within `grader.timeout`.", ran)
    # A test runner quotes source and what the code printed, either of which may read as a score.
    said = ran.output.rstrip().rpartition("\n")[2] if ran.tests else ran.output
    if printed := _SCORE.findall(said):
        points, percent, most = printed[-1]
        whole = 100 if percent else float(most or 1)
        if not whole or float(points) > whole:
            raise NoScoreError("The score is not between 0 and 1.", ran)
        return float(points) / whole
    if ran.tests:
        return sum(ran.tests.values()) / max(len(ran.tests), tests or 0)
    raise NoScoreError("The grader printed no `score:` line, and wrote no JUnit XML.", ran)
