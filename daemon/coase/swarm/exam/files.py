"""Reads the exam's files from the examiners' drafts, and puts them on the trunk once marked.

Until then they exist only in the journal, which no agent's command can read.
"""

import functools
from collections.abc import Mapping

from coase.journal.ledger import Ledger
from coase.records.exam import ExamFiles, ExamPublished
from coase.records.files import Edits, File
from coase.records.runs import DAEMON
from coase.trunk.change import Change
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Landed
from coase.trunk.trunk import Trunk


class ExamFileStore:
    def __init__(self, ledger: Ledger, trunk: Trunk) -> None:
        self._ledger = ledger
        self._exam = ledger.state.exam
        self._trunk = trunk
        self._draft_of = functools.cache(self._read_draft)  # It no longer changes once handed in.

    def contents(self, files: ExamFiles) -> dict[str, File]:
        found = ((path, self._draft_of(examiner)[path]) for path, examiner in files.items())
        return {path: file for path, file in found if file}

    def on_tip(self, files: ExamFiles) -> Draft:
        """The tip, with these files of the exam and no others.

        A file that is already there stays as it is, since the user may have edited it.
        """
        published, tip = self._exam.published, self._trunk.tip
        there = {path: source for path, source in published.items() if tip.mode(path)}
        new = {path: source for path, source in files.items() if there.get(path) != source}
        edits = dict.fromkeys(published.keys() - files.keys()) | self.contents(new)
        return overlay(Draft(tip), edits)

    async def publish(self, files: ExamFiles) -> None:
        """Make these the exam's files on the trunk."""
        while (draft := self.on_tip(files)).edits or files != self._exam.published:
            verb = "Update" if self._exam.published else "Add"
            message = f"{verb} the exam's tests\n\nExaminers wrote them from the spec alone."
            id = f"exam:{draft.base.commit}:{draft.fingerprint}"
            change = Change(id, DAEMON, draft, message, kind="exam")
            if not draft.edits or isinstance(await self._trunk.submit(change), Landed):
                self._ledger.record(ExamPublished(files=dict(files)))
                return

    def _read_draft(self, examiner: str) -> Edits:
        return self._ledger.transcript(examiner).edits


def overlay(draft: Draft, edits: Mapping[str, File | None]) -> Draft:
    """Apply the edits, but for any file that has no place because a folder or file is there."""
    obstacles = Draft(draft.base, {**draft.edits, **edits}).obstacles()
    return draft.changed({path: file for path, file in edits.items() if path not in obstacles})
