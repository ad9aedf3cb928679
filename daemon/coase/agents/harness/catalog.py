"""Turns `acp:NAME` into the command that starts that harness, from presets and settings."""

import fnmatch
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template

import anyio.to_thread

from coase.agents.harness.permissions import SessionOptions, session_options
from coase.checkouts.jobs import HarnessCommand
from coase.config.harness_presets import PRESETS
from coase.config.packages import require_package
from coase.config.settings import HARNESS_PREFIX, HarnessSettings, Settings, is_harness
from coase.records.errors import CoaseError, did_you_mean


@dataclass(frozen=True, slots=True)
class Harness:
    """A harness that is installed on this machine, ready to start."""

    command: HarnessCommand
    denied: frozenset[str]  # The kinds of tool that it is refused.
    timeout: float
    options: SessionOptions


class HarnessCatalog:
    """Locates each harness of a run once, and keeps the result."""

    def __init__(self, settings: Settings, environ: Mapping[str, str], root: Path) -> None:
        self._settings = settings
        self._environ = environ
        self._root = root
        self._located: dict[str, Harness] = {}

    async def prepare(self, models: Iterable[str]) -> None:
        """Locate the harnesses among `models`. Raises `CoaseError` if any cannot be started."""
        for model in filter(is_harness, models):
            if model not in self._located:
                self._located[model] = await anyio.to_thread.run_sync(
                    locate_harness, model, self._settings, self._environ, self._root
                )

    def __getitem__(self, model: str) -> Harness:
        """Call `prepare` first."""
        return self._located[model]


def locate_harness(
    model: str, settings: Settings, environ: Mapping[str, str], root: Path
) -> Harness:
    """The harness that `acp:NAME` names. Raises `CoaseError` if it cannot be started."""
    name = model.removeprefix(HARNESS_PREFIX)
    preset = PRESETS[name].settings if name in PRESETS else HarnessSettings()
    configured = settings.harnesses.get(name) or HarnessSettings()
    if not (command := configured.command or preset.command):
        raise CoaseError(
            f"There is no harness `{name}`.{did_you_mean(name, [*PRESETS, *settings.harnesses])} "
            f"Name one of {', '.join(PRESETS)}, or set `harnesses.{name}.command`."
        )
    require_package(model, "coase[acp]", "acp", "mcp")
    passed = {
        variable: environ[variable]
        for glob in (*preset.env, *configured.env)
        for variable in fnmatch.filter(environ, glob)
    }
    sandboxed = settings.sandbox.mode != "off"
    denied = frozenset(
        [*configured.deny, *["fetch"] * (sandboxed and not settings.sandbox.network)]
    )
    variables = preset.variables | passed | configured.variables
    options = session_options(name, variables, denied, sandboxed=sandboxed)
    readable = _existing_paths([*preset.read, *configured.read], environ, root)
    login = [*preset.login, *configured.login]
    launch = HarnessCommand(
        argv=(_find_program(name, command[0], environ, root), *command[1:], *options.arguments),
        variables=options.variables,
        readable=(*readable, *options.readable),
        writable=tuple(_existing_paths([*preset.write, *configured.write], environ, root)),
        login=tuple(_existing_paths(login, environ, root)) if login else None,
    )
    return Harness(launch, denied, configured.timeout, options)


def exposed_paths(settings: Settings, environ: Mapping[str, str], root: Path) -> Iterator[Path]:
    """Every path that some harness's sandbox would show, besides its checkout."""
    for each in (*(preset.settings for preset in PRESETS.values()), *settings.harnesses.values()):
        yield from _existing_paths([*each.read, *each.write, *each.login], environ, root)


def _find_program(name: str, program: str, environ: Mapping[str, str], root: Path) -> str:
    wanted = _expand_path(program, environ, root) if "/" in program else program
    if found := shutil.which(wanted, path=environ.get("PATH", os.defpath)):
        return str(root / found)
    install = (
        f"Run `npm install -g {PRESETS[name].npm_package}`" if name in PRESETS else "Install it"
    )
    raise CoaseError(
        f"{HARNESS_PREFIX}{name} needs the program `{program}`, which is not found. "
        f"{install}, or set `harnesses.{name}.command`."
    )


def _existing_paths(names: Iterable[str], environ: Mapping[str, str], root: Path) -> Iterator[Path]:
    """The paths that exist. A name that uses an unset or empty variable is skipped."""
    for name in names:
        if name and all(map(environ.get, Template(name).get_identifiers())):
            path = _expand_path(name, environ, root)
            if os.access(path, os.F_OK):
                yield path


def _expand_path(name: str, environ: Mapping[str, str], root: Path) -> Path:
    path = Path(Template(name).safe_substitute(environ))
    if path.parts[:1] == ("~",):
        path = Path(environ.get("HOME") or Path.home(), *path.parts[1:])
    return Path(os.path.normpath(root / path))
