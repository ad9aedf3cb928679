"""Counts the findings of each review lens."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from coase.api.status import LensFindings
from coase.records.events import Reviewed
from coase.records.runs import Remark

_NEAR_LINES = 3  # Two reviewers seldom point at the same line for one fault.


def findings_by_lens(reviews: Sequence[Reviewed]) -> dict[str, LensFindings]:
    """A finding is a lens's `alone` if no other lens remarked near it on the same draft."""
    by_draft: defaultdict[tuple[str, str], list[Reviewed]] = defaultdict(list)
    for review in reviews:
        by_draft[review.task, review.review].append(review)
    remarks: defaultdict[str, list[Remark]] = defaultdict(list)
    alone: defaultdict[str, int] = defaultdict(int)
    for review in reviews:
        same_draft = by_draft[review.task, review.review]
        others = [
            remark for each in same_draft if each.lens != review.lens for remark in each.remarks
        ]
        remarks[review.lens] += review.remarks
        alone[review.lens] += sum(
            not _has_remark_nearby(remark, others) for remark in review.remarks
        )
    return {
        lens: LensFindings(
            found=len(found),
            severe=sum(remark.severity == "severe" for remark in found),
            alone=alone[lens],
        )
        for lens, found in remarks.items()
    }


def _has_remark_nearby(remark: Remark, others: Iterable[Remark]) -> bool:
    return any(
        other.path == remark.path and abs(other.line - remark.line) <= _NEAR_LINES
        for other in others
    )
