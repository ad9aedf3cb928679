"""What each review lens is worth."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from coase.api.status import LensFindings
from coase.records.events import Reviewed
from coase.records.runs import Remark

_NEAR_LINES = 3  # Two reviewers seldom point at the very same line for one fault.


def findings_by_lens(reviews: Sequence[Reviewed]) -> dict[str, LensFindings]:
    """A lens found something alone if no other, looking at the same draft, remarked near it."""
    side_by_side: defaultdict[tuple[str, str], list[Reviewed]] = defaultdict(list)
    for review in reviews:
        side_by_side[review.task, review.review].append(review)
    remarks: defaultdict[str, list[Remark]] = defaultdict(list)
    alone: defaultdict[str, int] = defaultdict(int)
    for review in reviews:
        panel = side_by_side[review.task, review.review]
        others = [remark for each in panel if each.lens != review.lens for remark in each.remarks]
        remarks[review.lens] += review.remarks
        alone[review.lens] += sum(not _echoed(remark, others) for remark in review.remarks)
    return {
        lens: LensFindings(
            found=len(found),
            severe=sum(remark.severity == "severe" for remark in found),
            alone=alone[lens],
        )
        for lens, found in remarks.items()
    }


def _echoed(remark: Remark, others: Iterable[Remark]) -> bool:
    return any(
        other.path == remark.path and abs(other.line - remark.line) <= _NEAR_LINES
        for other in others
    )
