"""Moving a draft to a newer commit: by path where that is enough, and else file by file."""

from functools import cached_property

from coase.git.snapshot import CommitSnapshot
from coase.git.trees import same
from coase.records.files import EXECUTABLE, REGULAR, File
from coase.records.text import decode
from coase.syntax.merging.files import Merged, merge_file
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Clash, Conflict, MergeKind, Rebased
from coase.trunk.renames import renamed_to

_EFFORT: list[MergeKind] = ["none", "clean", "syntax"]


def rebase(draft: Draft, onto: CommitSnapshot) -> Rebased | Conflict:
    """The draft's changes, made to `onto` instead of its base."""
    return rebase_by_path(draft, onto) or _Move(draft, onto).outcome()


def rebase_by_path(draft: Draft, onto: CommitSnapshot) -> Rebased | None:
    """The usual case, which reads no file: the other side left the draft's paths alone."""
    before = list(map(draft.base.entry, draft.edits))
    if not all(map(same, before, map(onto.entry, draft.edits))):
        return None
    moved = Draft(onto, draft.edits)
    return None if None in before and moved.obstacles() else Rebased(moved, "none", draft.base)


def hardest(*merges: MergeKind) -> MergeKind:
    return max(merges, key=_EFFORT.index)


class _Move:
    """As in git, ours is the side that is merged into, and theirs is the draft's."""

    def __init__(self, draft: Draft, onto: CommitSnapshot) -> None:
        self._draft = draft
        self._onto = onto
        self._edits = dict(draft.edits)
        self._merge: MergeKind = "none"
        self._clashes: dict[str, Clash] = {}
        self._followed: set[str] = set()
        """Where renamed files went."""

    def outcome(self) -> Rebased | Conflict:
        base = self._draft.base
        contested = [path for path in self._edits if not base.agrees_with(self._onto, path)]
        # New files go last, since one may turn out to be the far end of a rename.
        for path in sorted(contested, key=lambda path: base.mode(path) is None):
            if path not in self._followed:
                self._settle(path)
        edits = {path: file for path, file in self._edits.items() if not self._onto.has(path, file)}
        for path, reason in Draft(self._onto, edits).obstacles().items():
            self._clashes[path] = Clash(path, base.file(path), None, edits.pop(path), reason)
        if self._clashes:
            return Conflict(self._onto, Draft(self._onto, edits), list(self._clashes.values()))
        return Rebased(Draft(self._onto, edits), self._merge, base)

    def _settle(self, path: str) -> None:
        base, ours, theirs = self._sides(path)
        if base and not (ours and theirs):
            self._settle_removal(path, base, ours, theirs)
        elif ours and theirs:
            self._combine(path, base, ours, theirs)
        else:  # The deletion of a file that the draft never had.
            del self._edits[path]

    def _settle_removal(
        self, path: str, base: File, ours: File | None, theirs: File | None
    ) -> None:
        """One side or both no longer have the file, at least not under this name."""
        our_path = path if ours else self._follow(path, base, self._added_by_us)
        their_path = path if theirs else self._follow(path, base, self._added_by_them)
        del self._edits[path]
        if theirs == base or not (our_path or their_path):
            return
        target = their_path if ours else our_path
        reason = f"the trunk {_fate(path, our_path)}, and this change {_fate(path, their_path)}"
        if not (our_path and their_path and target) or not self._fits(path, our_path, their_path):
            self._clash(Clash(path, base, ours, theirs, reason))
            return
        self._followed.add(target)
        our_file, their_file = self._onto.file(our_path), self._draft.file(their_path)
        assert our_file and their_file
        merged = self._merged(target, base, our_file, their_file)
        if isinstance(merged, File):
            self._edits |= {path: None, target: merged}
        else:
            self._clash(Clash(our_path, base, our_file, their_file, f"{reason}: {merged}"))

    def _follow(self, path: str, base: File, added: dict[str, File]) -> str | None:
        target = renamed_to(path, base, added)
        return None if target in self._followed else target

    def _fits(self, path: str, our_path: str, their_path: str) -> bool:
        """Whether the file has one new name, which the other side has not used for another."""
        if our_path == their_path:
            return True
        if our_path == path:
            return self._onto.mode(their_path) is None
        return their_path == path and our_path not in self._draft.edits

    def _combine(self, path: str, base: File | None, ours: File, theirs: File) -> None:
        merged = self._merged(path, base, ours, theirs)
        if isinstance(merged, File):
            self._edits[path] = merged
        else:
            self._clash(Clash(path, base, ours, theirs, merged))

    def _merged(self, path: str, base: File | None, ours: File, theirs: File) -> File | str:
        """Both sides' changes in one file, or the reason that there is no such file."""
        if theirs in (base, ours):
            return ours
        if ours == base:
            return theirs
        if any(side and side.mode not in (REGULAR, EXECUTABLE) for side in (base, ours, theirs)):
            return "both sides changed it, and it is a symbolic link or a submodule"
        mode = theirs.mode if ours.mode == (base.mode if base else REGULAR) else ours.mode
        old = base.content if base else b""
        if theirs.content in (old, ours.content):
            return File(ours.content, mode)
        if ours.content == old:
            return File(theirs.content, mode)
        if base is None:
            return "both sides added it, with different content"
        content = self._merged_content(path, old, ours.content, theirs.content)
        return File(content, mode) if isinstance(content, bytes) else content

    def _merged_content(self, path: str, base: bytes, ours: bytes, theirs: bytes) -> bytes | str:
        if not all(map(decode, (base, ours, theirs))):
            return "both sides changed it, and it is binary"
        merged = merge_file(path, base, ours, theirs)
        if not isinstance(merged, Merged):
            return merged.reason
        self._merge = hardest(self._merge, "syntax" if merged.method == "syntax" else "clean")
        return merged.content

    def _clash(self, clash: Clash) -> None:
        self._edits.pop(clash.path, None)
        self._clashes[clash.path] = clash

    def _sides(self, path: str) -> tuple[File | None, File | None, File | None]:
        return self._draft.base.file(path), self._onto.file(path), self._draft.file(path)

    @cached_property
    def _added_by_us(self) -> dict[str, File]:
        base = self._draft.base
        paths = [path for path in self._onto.changed_since(base) if base.mode(path) is None]
        return {path: file for path in paths if (file := self._onto.file(path))}

    @cached_property
    def _added_by_them(self) -> dict[str, File]:
        base, edits = self._draft.base, self._draft.edits
        return {path: file for path, file in edits.items() if file and base.mode(path) is None}


def _fate(path: str, now: str | None) -> str:
    if now is None:
        return f"deleted `{path}`"
    return f"edited `{path}`" if now == path else f"renamed `{path}` to `{now}`"
