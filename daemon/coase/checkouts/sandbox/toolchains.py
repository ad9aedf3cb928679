"""Finds the user's compilers and interpreters, leaving out the user's own environments."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from coase.checkouts.ecosystems.base import Tooling
from coase.checkouts.ecosystems.registry import ECOSYSTEMS, ENVIRONMENT_MARKERS
from coase.checkouts.jobs import PoolConfig

_VARIABLES = [name for each in ECOSYSTEMS for name in each.toolchain_variables]
_HOME_PATHS = [path for each in ECOSYSTEMS for path in each.toolchain_paths]
_DEPENDENCY_FOLDERS = [name for each in ECOSYSTEMS for name in each.dependency_folders]


class Toolchains:
    def __init__(self, config: PoolConfig, toolings: Sequence[Tooling]) -> None:
        self._config = config
        private = (config.home / ".local/share", config.workspace, config.cache, Path("/tmp"))
        self._private = [folder.resolve() for folder in private]
        listed = map(Path, config.environ.get("PATH", os.defpath).split(os.pathsep))
        fallbacks = [folder for each in toolings for folder in each.fallback_path]
        self.path = [
            folder
            for folder in dict.fromkeys([*listed, *fallbacks])
            if folder.is_absolute()
            and os.access(folder, os.X_OK)
            and not self._belongs_to_user(folder)
        ]
        self.variables = {k: v for k, v in config.environ.items() if k in _VARIABLES}
        self._interpreters = [program for each in toolings for program in each.interpreters]

    def paths(self) -> list[Path]:
        """Lists the paths that must be readable for the programs on `path` to work."""
        defaults = [self._config.home / path for path in _HOME_PATHS]
        named = [Path(value) for value in self.variables.values() if Path(value).is_absolute()]
        folders = [name for folder in self.path for name in (folder, folder.resolve())]
        linked = [*self._interpreters, *self._linked()]
        installed = [
            *(self._installation(folder) or folder for folder in folders),
            *(self._installation(program.parent) or program for program in linked),
        ]
        return [each for each in {*defaults, *named, *installed} if not self._holds_private(each)]

    def paths_for(self, program: Path) -> list[Path]:
        """Lists the paths that must be readable for one more program to work."""
        real = program.resolve()
        packages = [folder for folder in real.parents if folder.name in _DEPENDENCY_FOLDERS]
        installed = [self._installation(each.parent) for each in (program, real)]
        folders = [program.parent, *packages, *filter(None, installed)]
        return [program, *(each for each in folders if not self._holds_private(each))]

    def _linked(self) -> Iterator[Path]:
        """Yields the programs that were put on PATH with `ln -s`."""
        home = self._config.home
        for folder in (home / "bin", home / ".local/bin", Path("/usr/local/bin")):
            links = filter(Path.is_symlink, folder.glob("*")) if folder in self.path else ()
            for program in map(Path, map(os.path.realpath, links)):
                if os.access(program, os.X_OK) and not self._belongs_to_user(program.parent):
                    yield program

    def _installation(self, programs: Path) -> Path | None:
        """Returns the folder above `bin` if it is a toolchain: not ~/.cargo, which has tokens."""
        prefix = programs.parent
        is_toolchain = any((prefix / name).is_dir() for name in ("lib", "libexec"))
        is_project = (prefix / ".git").exists() and not prefix.name.startswith(".")
        is_safe = is_toolchain and not is_project and programs.name in ("bin", "sbin", "shims")
        return prefix if is_safe and not self._holds_private(prefix) else None

    def _holds_private(self, folder: Path) -> bool:
        real = folder.resolve()
        return any(each.is_relative_to(real) for each in self._private)

    def _belongs_to_user(self, folder: Path) -> bool:
        in_workspace = folder.resolve().is_relative_to(self._config.workspace.resolve())
        return in_workspace or any((folder.parent / name).exists() for name in ENVIRONMENT_MARKERS)
