"""Settling a conflict without an arbiter, where one side has the last word."""

import tempfile
from pathlib import Path

from coase.git.porcelain import Git, GitError
from coase.records.files import EXECUTABLE, REGULAR, File
from coase.trunk.draft import Draft
from coase.trunk.outcomes import Clash, Conflict


def overrule(git: Git, conflict: Conflict) -> Draft:
    """The draft's side wherever the two clash. The tip's other lines and files stay."""
    draft = conflict.partial
    for clash in conflict.clashes:
        file = _theirs(git, clash)
        names = clash.path.split("/")
        above = ["/".join(names[:length]) for length in range(1, len(names))]
        displaced = [*filter(draft.mode, above), *draft.paths(clash.path)] if file else []
        draft = draft.changed({**dict.fromkeys(displaced), clash.path: file})
    return draft


def _theirs(git: Git, clash: Clash) -> File | None:
    versions = {"ours": clash.ours, "base": clash.base, "theirs": clash.theirs}
    sides = {name: file for name, file in versions.items() if file}
    if len(sides) < 3 or any(file.mode not in (REGULAR, EXECUTABLE) for file in sides.values()):
        return clash.theirs
    with tempfile.TemporaryDirectory() as folder:
        for name, file in sides.items():
            Path(folder, name).write_bytes(file.content)
        paths = [str(Path(folder, name)) for name in sides]
        try:
            return File(git.output("merge-file", "-p", "--theirs", *paths), sides["theirs"].mode)
        except GitError:  # It is binary.
            return clash.theirs
