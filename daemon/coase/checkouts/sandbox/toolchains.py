"""The user's compilers and interpreters, without the user's own environments."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from coase.checkouts.jobs import PoolConfig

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
_LOCAL_PROGRAMS = Path("/usr/local/bin")
_UNDER_HOME = (
    ".tool-versions",
    ".config/mise/config.toml",
    ".local/pipx/venvs",
    ".local/share/pipx/venvs",
    ".local/share/uv/python",
    ".local/share/uv/tools",
)


class Toolchains:
    def __init__(self, terms: PoolConfig) -> None:
        self._terms = terms
        private = (terms.home / ".local/share", terms.workspace, terms.cache, Path("/tmp"))
        self._private = [folder.resolve() for folder in private]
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

    def paths(self) -> list[Path]:
        """What a sandbox must show for the programs on `path` to work."""
        home = self._terms.home
        defaults = [home / name for name in (*_HOMES.values(), *_UNDER_HOME) if name]
        named = [Path(value) for value in self.variables.values() if Path(value).is_absolute()]
        folders = [name for folder in self.path for name in (folder, folder.resolve())]
        linked = [Path(sys.executable).resolve(), *filter(None, [self.python]), *self._linked()]
        installed = [
            *(self._installation(folder) or folder for folder in folders),
            *(self._installation(program.parent) or program for program in linked),
        ]
        return [each for each in {*defaults, *named, *installed} if not self._holds_private(each)]

    def behind(self, program: Path) -> list[Path]:
        """What a sandbox must show for one more program to work."""
        real = program.resolve()
        packages = [folder for folder in real.parents if folder.name == "node_modules"]
        installed = [self._installation(each.parent) for each in (program, real)]
        folders = [program.parent, *packages, *filter(None, installed)]
        return [program, *(each for each in folders if not self._holds_private(each))]

    def _linked(self) -> Iterator[Path]:
        """Programs that were put on PATH with `ln -s`."""
        for folder in (self._terms.home / "bin", self._terms.home / ".local/bin", _LOCAL_PROGRAMS):
            links = filter(Path.is_symlink, folder.glob("*")) if folder in self.path else ()
            for program in map(Path, map(os.path.realpath, links)):
                if os.access(program, os.X_OK) and not self._is_users(program.parent):
                    yield program

    def _installation(self, programs: Path) -> Path | None:
        """The folder above `bin` where that is a toolchain's. ~/.cargo, with its tokens, is not."""
        prefix = programs.parent
        is_toolchain = any((prefix / name).is_dir() for name in ("lib", "libexec"))
        is_project = (prefix / ".git").exists() and not prefix.name.startswith(".")
        is_fit = is_toolchain and not is_project and programs.name in ("bin", "sbin", "shims")
        return prefix if is_fit and not self._holds_private(prefix) else None

    def _holds_private(self, folder: Path) -> bool:
        real = folder.resolve()
        return any(each.is_relative_to(real) for each in self._private)

    def _is_users(self, folder: Path) -> bool:
        in_workspace = folder.resolve().is_relative_to(self._terms.workspace.resolve())
        return in_workspace or (folder.parent / "pyvenv.cfg").exists()


def _base_python(venv: Path) -> Path | None:
    python = (venv / "bin/python").resolve()
    is_python = re.fullmatch(r"(python|pypy)[\d.]*t?", python.name) and python.is_file()
    return python if is_python and not python.is_relative_to(venv.parent.resolve()) else None
