"""Lists the ecosystems, and answers questions that span all of them."""

import importlib
import posixpath
import re
import shlex
from collections.abc import Iterable

from coase.checkouts.ecosystems.base import Ecosystem
from coase.records.files import EXECUTABLE, REGULAR, Edits
from coase.records.text import decode

# The order decides how commands are chained, and which ecosystem is the first to match.
_MODULES = (
    *("generic", "python", "node", "rust", "go"),
    *("jvm", "ruby", "php", "elixir", "swift", "make", "c"),
)
ECOSYSTEMS: list[Ecosystem] = [
    importlib.import_module(f"{__package__}.{name}").ECOSYSTEM for name in _MODULES
]

DEFAULT_GITIGNORE = "# Secrets, environments, build output and caches\n" + "".join(
    dict.fromkeys(f"{pattern}\n" for each in ECOSYSTEMS for pattern in each.gitignore)
)
ENVIRONMENT_MARKERS = [name for each in ECOSYSTEMS for name in each.environment_markers]
_LOCK_FILES = {name: update for each in ECOSYSTEMS for name, update in each.lock_files.items()}


def _glob_pattern(globs: Iterable[str]) -> str:
    return "(?:" + "|".join(map(re.escape, globs)).replace(r"\*", "[^/]*") + ")"


_MANIFESTS = _glob_pattern(glob for each in ECOSYSTEMS for glob in each.manifests)
_MANIFEST = re.compile(rf"(?:^|/){_MANIFESTS}$")
_WHOLE_PROJECT = _glob_pattern(name for each in ECOSYSTEMS for name in each.whole_project_commands)


def is_manifest(path: str) -> bool:
    return _MANIFEST.search(path) is not None


def is_lock_file(path: str) -> bool:
    return posixpath.basename(path) in _LOCK_FILES


def relock_command(paths: Iterable[str]) -> str:
    """Updates these lock files, and recreates any that is damaged, as by conflict markers."""
    steps = []
    for path in paths:
        folder, name = posixpath.split(path)
        update = _LOCK_FILES[name]
        steps.append(f"(cd ./{shlex.quote(folder)} && ({update} || (rm -f {name} && {update})))")
    return " && ".join(steps)


def formattable_paths(command: str, edits: Edits) -> list[str]:
    """Selects the changed files that a formatter accepts. An unknown one gets every text file."""
    words = set(re.findall(r"[\w-]+", command))
    suffixes = tuple(
        suffix
        for each in ECOSYSTEMS
        for programs, accepted in each.formatters.items()
        if words.intersection(programs.split("|"))
        for suffix in accepted
    )
    return [
        path
        for path, file in edits.items()
        if file and file.mode in (REGULAR, EXECUTABLE)
        if path.endswith(suffixes or "") and decode(file.content)
    ]


def takes_paths(command: str) -> bool:
    """False for a formatter that formats the whole project, like `cargo fmt` or `make format`."""
    return not re.search(rf"(?:^|&&|;)\s*{_WHOLE_PROJECT} [^&;]*$", command)
