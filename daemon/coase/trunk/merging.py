"""Rebases a draft onto a newer commit, merging the files that both sides changed."""

from functools import cached_property

from coase.git.snapshot import CommitSnapshot
from coase.git.trees import same_entry
from coase.records.files import EXECUTABLE, REGULAR, File, content_of
from coase.records.text import decode
from coase.syntax.merging.files import Merged
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Clash, Conflict, MergeKind, Rebased
from coase.trunk.parsing import merge_file
from coase.trunk.renames import find_rename
from coase.trunk.staging import has_same_attributes, restage

_EASIEST_FIRST: list[MergeKind] = ["none", "clean", "syntax"]


def rebase(draft: Draft, onto: CommitSnapshot) -> Rebased | Conflict:
    """Apply the draft's changes to `onto` instead of its base."""
    return rebase_by_path(draft, onto) or _Rebase(draft, onto).outcome()


def rebase_by_path(draft: Draft, onto: CommitSnapshot) -> Rebased | None:
    """Rebase without reading any file. None if `onto` changed a path or its attributes."""
    before = list(map(draft.base.entry, draft.edits))
    if not all(map(same_entry, before, map(onto.entry, draft.edits))):
        return None
    if not has_same_attributes(draft, onto):
        return None
    rebased = Draft(onto, draft.edits)
    return None if None in before and rebased.obstacles() else Rebased(rebased, "none")


def hardest_merge(*merges: MergeKind) -> MergeKind:
    return max(merges, key=_EASIEST_FIRST.index)


class _Rebase:
    """One rebase, file by file. As in git, "ours" is `onto` and "theirs" is the draft."""

    def __init__(self, draft: Draft, onto: CommitSnapshot) -> None:
        self._draft = draft
        self._onto = onto
        self._edits = dict(draft.edits)
        self._merge: MergeKind = "none"
        self._clashes: dict[str, Clash] = {}
        self._rename_targets: set[str] = set()
        """The new paths of renamed files that are already merged."""

    def outcome(self) -> Rebased | Conflict:
        base = self._draft.base
        changed_by_both = [path for path in self._edits if not base.agrees_with(self._onto, path)]
        # New files go last, since one may turn out to be the target of a rename.
        for path in sorted(changed_by_both, key=lambda path: base.mode(path) is None):
            if path not in self._rename_targets:
                self._merge_path(path)
        edits = {path: file for path, file in self._edits.items() if not self._onto.has(path, file)}
        obstacles = Draft(self._onto, edits).obstacles()
        if not has_same_attributes(self._draft, self._onto):
            staged = restage(self._draft, Draft(self._onto, edits))
            edits |= staged.edits
            obstacles |= staged.left_out
        for path, reason in obstacles.items():
            self._clashes[path] = Clash(path, base.file(path), None, edits.pop(path), reason)
        if self._clashes:
            return Conflict(self._onto, Draft(self._onto, edits), list(self._clashes.values()))
        return Rebased(Draft(self._onto, edits), self._merge)

    def _merge_path(self, path: str) -> None:
        base = self._draft.base.file(path)
        ours, theirs = self._onto.file(path), self._draft.file(path)
        if ours and theirs:
            merged = self._merge_file(path, base, ours, theirs)
            if isinstance(merged, File):
                self._edits[path] = merged
            else:
                self._add_clash(Clash(path, base, ours, theirs, merged))
        elif base:
            self._merge_removed_path(path, base, ours, theirs)
        else:  # The deletion of a file that the draft never had.
            del self._edits[path]

    def _merge_removed_path(
        self, path: str, base: File, ours: File | None, theirs: File | None
    ) -> None:
        """Merge a file that one side or both deleted or renamed."""
        our_path = path if ours else self._find_rename(path, base, self._added_by_us)
        their_path = path if theirs else self._find_rename(path, base, self._added_by_them)
        del self._edits[path]
        if theirs == base or not (our_path or their_path):
            return
        target = their_path if ours else our_path
        we_did, they_did = _describe_change(path, our_path), _describe_change(path, their_path)
        reason = f"the trunk {we_did}, and this change {they_did}"
        if not (
            our_path and their_path and target and self._renames_agree(path, our_path, their_path)
        ):
            self._add_clash(Clash(path, base, ours, theirs, reason))
            return
        self._rename_targets.add(target)
        our_file, their_file = self._onto.file(our_path), self._draft.file(their_path)
        assert our_file and their_file
        merged = self._merge_file(target, base, our_file, their_file)
        if isinstance(merged, File):
            self._edits |= {path: None, target: merged}
        else:
            self._add_clash(Clash(our_path, base, our_file, their_file, f"{reason}: {merged}"))

    def _find_rename(self, path: str, base: File, added: dict[str, File]) -> str | None:
        target = find_rename(path, base, added)
        return None if target in self._rename_targets else target

    def _renames_agree(self, path: str, our_path: str, their_path: str) -> bool:
        """Whether the file has one new name, which the other side has not used for another."""
        if our_path == their_path:
            return True
        if our_path == path:
            return self._onto.mode(their_path) is None
        return their_path == path and our_path not in self._draft.edits

    def _merge_file(self, path: str, base: File | None, ours: File, theirs: File) -> File | str:
        """The merged file, or the reason why the two sides do not merge."""
        if theirs in (base, ours):
            return ours
        if ours == base:
            return theirs
        if any(side and side.mode not in (REGULAR, EXECUTABLE) for side in (base, ours, theirs)):
            return "both sides changed it, and it is a symbolic link or a submodule"
        mode = theirs.mode if ours.mode == (base.mode if base else REGULAR) else ours.mode
        old = content_of(base)
        if theirs.content in (old, ours.content):
            return File(ours.content, mode)
        if ours.content == old:
            return File(theirs.content, mode)
        if base is None:
            return "both sides added it, with different content"
        if not all(map(decode, (old, ours.content, theirs.content))):
            return "both sides changed it, and it is binary"
        merged = merge_file(path, old, ours.content, theirs.content)
        if not isinstance(merged, Merged):
            return merged.reason
        self._merge = hardest_merge(self._merge, "syntax" if merged.method == "syntax" else "clean")
        return File(merged.content, mode)

    def _add_clash(self, clash: Clash) -> None:
        self._edits.pop(clash.path, None)
        self._clashes[clash.path] = clash

    @cached_property
    def _added_by_us(self) -> dict[str, File]:
        base = self._draft.base
        paths = [path for path in self._onto.changed_since(base) if base.mode(path) is None]
        return {path: file for path in paths if (file := self._onto.file(path))}

    @cached_property
    def _added_by_them(self) -> dict[str, File]:
        base, edits = self._draft.base, self._draft.edits
        return {path: file for path, file in edits.items() if file and base.mode(path) is None}


def _describe_change(path: str, now: str | None) -> str:
    if now is None:
        return f"deleted `{path}`"
    return f"edited `{path}`" if now == path else f"renamed `{path}` to `{now}`"
