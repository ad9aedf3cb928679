"""Lists the files and decisions that differ between two commits."""

from collections.abc import Iterable
from typing import NamedTuple

from coase.design.adr import may_be_record
from coase.design.decisions import Decision, parse_decision
from coase.git.porcelain import Git
from coase.git.repository import Repository
from coase.git.snapshot import CommitSnapshot
from coase.records.paths import is_test_path, matches

_PROSE = (".md", ".rst")


class ChangedFile(NamedTuple):
    path: str
    kind: str  # `added`, `changed` or `deleted`.
    added: int  # Lines. A binary file has none.
    removed: int

    @property
    def is_test(self) -> bool:
        return is_test_path(self.path) and not self.path.endswith(_PROSE)


def changes_between(repository: Repository, old: str, new: str) -> list[ChangedFile]:
    before, after = repository.snapshot(old), repository.snapshot(new)
    files = []
    for line in Git(repository.root).fields("diff-tree", "-r", "--numstat", old, new):
        added, removed, path = line.split("\t", 2)
        kind = "added" if not before.mode(path) else "changed" if after.mode(path) else "deleted"
        files.append(
            ChangedFile(path, kind, int(added.strip("-") or 0), int(removed.strip("-") or 0))
        )
    return files


def decisions_among(
    files: Iterable[ChangedFile], commit: CommitSnapshot, folder: str
) -> list[Decision]:
    records = (each.path for each in files if may_be_record(each.path))
    paths = (path for path in records if matches(path, [folder]))
    return [parse_decision(path, file.content) for path in paths if (file := commit.file(path))]
