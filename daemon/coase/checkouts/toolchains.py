"""The user's compilers and interpreters, without the user's own environments."""

import os
import re
import sys
from pathlib import Path

from coase.checkouts.jobs import Terms

# Version managers whose programs on PATH lead somewhere else, and where that is by default.
_HOMES = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "VOLTA_HOME": ".volta",
    "JAVA_HOME": None,
    "GOROOT": None,
    "DOTNET_ROOT": None,
}
_UNDER_HOME = (
    ".tool-versions",
    ".config/mise/config.toml",
    ".local/pipx/venvs",
    ".local/share/pipx/venvs",
    ".local/share/uv/python",
    ".local/share/uv/tools",
)


class Toolchains:
    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        listed = map(Path, terms.environ.get("PATH", os.defpath).split(os.pathsep))
        # Last come the Python that runs Coase and those that uv has, so there always is one.
        spare = sorted(terms.home.glob(".local/share/uv/python/*/bin"))
        self.path = [
            folder
            for folder in dict.fromkeys([*listed, Path(sys.base_prefix, "bin"), *spare])
            if folder.is_absolute() and os.access(folder, os.X_OK) and not self._is_users(folder)
        ]
        self.variables = {name: terms.environ[name] for name in _HOMES if name in terms.environ}
        self.python = _base_python(terms.workspace / ".venv") or _base_python(
            terms.workspace / "venv"
        )
        """The interpreter that the project's own venv was made from."""

    def folders(self) -> list[Path]:
        """What a sandbox must show for the programs on `path` to work."""
        home = self._terms.home
        defaults = [home / name for name in (*_HOMES.values(), *_UNDER_HOME) if name]
        named = [Path(value) for value in self.variables.values() if Path(value).is_absolute()]
        programs = [*self.path, Path(sys.executable).resolve().parent]
        programs += [self.python.parent] if self.python else []
        installed = [
            self._installation(form) for each in programs for form in (each, each.resolve())
        ]
        return [each for each in (*defaults, *named, *installed) if not self._holds_private(each)]

    def _installation(self, programs: Path) -> Path:
        """The folder above `bin` where that is a toolchain's. ~/.cargo, with its tokens, is not."""
        prefix = programs.parent
        is_toolchain = any((prefix / name).is_dir() for name in ("lib", "libexec"))
        is_project = (prefix / ".git").exists() and not prefix.name.startswith(".")
        return (
            prefix
            if is_toolchain and not is_project and not self._holds_private(prefix)
            else programs
        )

    def _holds_private(self, folder: Path) -> bool:
        terms = self._terms
        private = (terms.home / ".local/share", terms.workspace, terms.cache, Path("/tmp"))
        return any(each.resolve().is_relative_to(folder.resolve()) for each in private)

    def _is_users(self, folder: Path) -> bool:
        in_workspace = folder.resolve().is_relative_to(self._terms.workspace.resolve())
        return in_workspace or (folder.parent / "pyvenv.cfg").exists()


def _base_python(venv: Path) -> Path | None:
    python = (venv / "bin/python").resolve()
    is_python = re.fullmatch(r"(python|pypy)[\d.]*t?", python.name) and python.is_file()
    return python if is_python and not python.is_relative_to(venv.parent.resolve()) else None
