"""Divides the sections that need tests among examiners."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from coase.journal.exam import ExamState
from coase.records.exam import ExaminerAssigned
from coase.spec.sections import Spec

SHARE_CHARACTERS = 32_000
"""The most spec that one examiner is given. With more, it tests each rule less closely."""


def due_assignments(exam: ExamState, spec: Spec, share: int) -> list[ExaminerAssigned]:
    """The examiners to start now, each with at most about `share` characters of the spec."""
    by_round: defaultdict[int, list[str]] = defaultdict(list)
    for section, round in exam.due_rounds().items():
        by_round[round].append(section)
    parts = [(round, part) for round, ids in by_round.items() for part in _divide(spec, ids, share)]
    return [
        ExaminerAssigned(examiner=exam.next_examiner(skip), round=round, sections=part)
        for skip, (round, part) in enumerate(parts)
    ]


def _divide(spec: Spec, ids: Sequence[str], share: int) -> Iterator[tuple[str, ...]]:
    """Cut the sections, in order, into the fewest parts of about equal length."""
    lengths = [len(spec.sections[id].text) for id in ids]
    each_part = sum(lengths) / math.ceil(sum(lengths) / share)
    parts: defaultdict[int, list[str]] = defaultdict(list)
    position = 0
    for id, length in zip(ids, lengths, strict=True):
        parts[int((position + length / 2) // each_part)].append(id)
        position += length
    return map(tuple, parts.values())
