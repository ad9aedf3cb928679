"""The exam: tests that are written from the spec alone, and that no author sees until marking."""

import re

EXAMINER_ID = re.compile(r"exam-\d+")


def is_examiner(agent: str) -> bool:
    """Whether this is an examiner's id, or that of an agent which serves one."""
    return bool(EXAMINER_ID.fullmatch(agent.partition("/")[0]))
