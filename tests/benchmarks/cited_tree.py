"""Copies a real JavaScript project, adding decisions, and citations in 2% of its files."""

import os
import random
import shutil
import sysconfig
from pathlib import Path

from tests.support.decisions import decision, write_files
from tests.support.repositories import git

COASE = str(Path(sysconfig.get_path("scripts"), "coase"))

_DECISIONS = 40
_CITED_SHARE = 0.02


def files_of(tree):
    found = (file for file in tree.rglob("*") if file.is_file() and not file.is_symlink())
    return sorted(str(file.relative_to(tree)) for file in found if ".git" not in file.parts)


def cited_copy(tree, paths, target):
    """Commits the copy. One citation in ten is stale. Returns how many files cite a decision."""
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(tree / path, target / path)
    write_files(
        target,
        {
            f"docs/decisions/d{n}.md": decision(f"topic {n}", "version: 2")
            for n in range(_DECISIONS)
        },
    )
    scripts = [path for path in paths if path.endswith(".js") and "node_modules/" not in path]
    cited = random.Random(0).sample(scripts, round(len(paths) * _CITED_SHARE))
    for n, path in enumerate(cited):
        with (target / path).open("a") as file:
            file.write(f"\n// @design(d{n % _DECISIONS} v{2 if n % 10 else 1})\n")
    git(target, "init", "-q")
    git(target, "add", "--all", "--force")
    git(target, "-c", "gc.auto=0", "commit", "-qm", "Start")
    return len(cited)


def installed_environment(scratch):
    """Mimic an install: bytecode is kept between runs, and the user has no settings."""
    environment = os.environ | {
        "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),
        "XDG_CONFIG_HOME": str(scratch / "config"),
    }
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return environment
