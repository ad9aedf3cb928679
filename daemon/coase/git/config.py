"""Reads the user's own git configuration, which a cloned repository cannot set."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from coase.git.porcelain import Git

_FALSE = ("false", "no", "off", "0")


class GitConfig:
    """The settings are read once, when they are first needed."""

    def __init__(self, root: Path) -> None:
        self._git = Git(root)

    @cached_property
    def git_dir(self) -> str:
        return self._git("rev-parse", "--absolute-git-dir")

    @property
    def normalizes_line_endings(self) -> bool:
        return self._values.get("core.autocrlf", "false").lower() not in _FALSE

    def filter_commands(self, name: str) -> set[str]:
        """Which of `clean`, `smudge` and `process` the filter defines."""
        kinds = ("clean", "smudge", "process")
        return {kind for kind in kinds if self._values.get(f"filter.{name}.{kind}")}

    def attributes(self) -> bytes:
        """The attribute rules that are in no commit."""
        personal = self._personal_file("core.attributesfile", "attributes")
        return _joined(Path("/etc/gitattributes"), personal, self._info / "attributes")

    def excludes(self) -> bytes:
        """The ignore rules that are in no commit, with the strongest last."""
        return _joined(self._personal_file("core.excludesfile", "ignore"), self._info / "exclude")

    @cached_property
    def _values(self) -> dict[str, str]:
        entries = (each.partition("\n") for each in self._git.fields("config", "--list"))
        return {key: value for key, _, value in entries}

    @cached_property
    def _info(self) -> Path:
        return self._git.root / self._git("rev-parse", "--git-path", "info")

    def _personal_file(self, key: str, name: str) -> Path:
        default = f"{os.environ.get('XDG_CONFIG_HOME') or '~/.config'}/git/{name}"
        return self._git.root / Path(self._values.get(key, default)).expanduser()


def _joined(*files: Path) -> bytes:
    contents = []
    for file in files:
        with suppress(OSError):  # As in git, each is optional.
            contents.append(file.read_bytes())
    return b"\n".join(contents)
