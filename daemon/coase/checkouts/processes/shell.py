"""A checkout's shell: the variables that a command gets, and what it can see and reach."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

from coase.checkouts.files.git_dir import object_folders
from coase.checkouts.indexes import Indexes
from coase.checkouts.jobs import CheckoutSlot, HarnessCommand, HarnessLaunch, PoolConfig
from coase.checkouts.processes.launcher import Ended, Launcher
from coase.checkouts.programs import install_programs
from coase.checkouts.sandbox.ports import Forwarder
from coase.checkouts.sandbox.selection import Sandbox
from coase.checkouts.sandbox.toolchains import Toolchains
from coase.records.errors import CoaseError

_INHERITED = re.compile(
    r"LANG|LANGUAGE|LC_\w+|TZ|USER|LOGNAME|CC|CXX|LD_LIBRARY_PATH|PKG_CONFIG_PATH|SDKROOT"
    r"|DEVELOPER_DIR|(PYENV|RBENV|NODENV)_VERSION|RUSTUP_TOOLCHAIN"
)
_UNATTENDED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "true",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_CONFIG_GLOBAL": os.devnull,
    "PYTHONUNBUFFERED": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "POETRY_VIRTUALENVS_IN_PROJECT": "true",
    "PIPENV_VENV_IN_PROJECT": "1",
    "UV_LINK_MODE": "copy",  # Through a hard link, an edit to a package would reach the cache.
    "npm_config_audit": "false",
    "npm_config_fund": "false",
    "npm_config_update_notifier": "false",
    "COREPACK_ENABLE_DOWNLOAD_PROMPT": "0",
    "GOFLAGS": "-modcacherw",
}
# These tools would otherwise retry for minutes before they say that there is no network.
_OFFLINE = {
    "UV_OFFLINE": "1",
    "UV_NO_SYNC": "1",
    "PIP_RETRIES": "0",
    "npm_config_offline": "true",
    "CARGO_NET_OFFLINE": "true",
    "GOPROXY": "off",
}
# Process 1 ignores signals, so it is not the command's own shell.
_FIRST_PROCESS = ("/bin/sh", "-c", '"$@"; exit $?', "sh")


class Shell:
    def __init__(
        self, slot: CheckoutSlot, terms: PoolConfig, objects: Path, launcher: Launcher
    ) -> None:
        self._slot = slot
        self._terms = terms
        self._launcher = launcher
        self.indexes = Indexes(terms, slot.folder)
        self.reports = (slot.scratch / "junit.xml", slot.scratch / "pytest.xml")
        toolchains, uv = Toolchains(terms), Path(find_uv_bin())
        self._passed = {name: terms.environ[name] for name in terms.passed if name in terms.environ}
        path = os.pathsep.join(map(str, install_programs(slot, toolchains, uv)))
        self._variables = {**self._common_variables(), **toolchains.variables, **self._passed}
        self._variables["PATH"] = path
        self._toolchains, self._git_dir = toolchains, objects.parent
        self._readable = [*toolchains.paths(), *object_folders(objects), uv, slot.programs]
        self._readable.append(self.indexes.cargo_config)
        self._sandboxes = {
            online: self._sandbox(online) for online in ((False, True) if terms.sandboxed else ())
        }

    def set_up(self, command: str, timeout: float) -> Ended:
        """With the network. Without `CI`, under which pnpm and yarn will not update a lock file."""
        return self._launch(["/bin/sh", "-c", command], self._online_variables(), timeout, True)

    def run(self, command: str, arguments: Sequence[str], timeout: float, *, report: bool) -> Ended:
        online = self._terms.network or not self._terms.sandboxed
        variables = {**(self._online_variables() if online else _OFFLINE), "CI": "1"}
        variables |= self._venv_variables()
        if report:
            # Without the second option, one module that fails to import hides every other test.
            options = [f"--junitxml={self.reports[1]}", "--continue-on-collection-errors"]
            variables["PYTEST_ADDOPTS"] = (
                f"{self._passed.get('PYTEST_ADDOPTS', '')} {shlex.join(options)}"
            )
        return self._launch(
            ["/bin/sh", "-c", command, "sh", *arguments], variables, timeout, online
        )

    def invocation(self, guest: HarnessCommand) -> HarnessLaunch:
        """With the network, whatever the settings: a guest's model is at the other end of it."""
        terms, tree, argv = self._terms, self._slot.tree, guest.argv
        variables = self._variables | self._online_variables() | self._venv_variables()
        if terms.sandboxed:
            readable = [*self._toolchains.behind(Path(argv[0])), *guest.readable]
            sandbox = self._sandbox(True, readable, guest.writable)
            argv = (*sandbox.wrap(tree), *_FIRST_PROCESS, *argv)
        return HarnessLaunch(argv, tree, {**variables, **guest.variables}, terms.limits)

    def _launch(self, argv: list[str], more: dict[str, str], timeout: float, online: bool) -> Ended:
        terms, tree = self._terms, self._slot.tree
        variables = {**self._variables, **more}
        if not terms.sandboxed:
            return self._launcher.run(argv, tree, variables, timeout)
        sandbox = self._sandboxes[online].wrap(tree)
        if online or not terms.ports:
            return self._launcher.run([*sandbox, *_FIRST_PROCESS, *argv], tree, variables, timeout)
        with contextlib.closing(Forwarder(terms.ports)) as ports:
            argv = [*sandbox, *ports.prefix, *_FIRST_PROCESS, *argv]
            return self._launcher.run(argv, tree, variables, timeout, [ports.descriptor])

    def _common_variables(self) -> dict[str, str]:
        terms, scratch = self._terms, self._slot.scratch
        folders = {
            "HOME": terms.home,
            "COASE_JUNIT": self.reports[0],
            "XDG_CACHE_HOME": scratch / "cache",
            "BUNDLE_PATH": scratch / "bundle",
            "GRADLE_USER_HOME": scratch / "gradle",
            "npm_config_cache": scratch / "npm",
            "CARGO_HOME": terms.packages / "cargo",
            "COREPACK_HOME": terms.packages / "corepack",
            "GOPATH": terms.packages / "go",
            "PNPM_HOME": terms.packages / "pnpm",
            "UV_PYTHON_INSTALL_DIR": terms.packages / "python",
            "YARN_GLOBAL_FOLDER": terms.packages / "yarn",
        }
        return {
            **{name: value for name, value in terms.environ.items() if _INHERITED.fullmatch(name)},
            **{name: str(folder) for name, folder in folders.items()},
            **_UNATTENDED,
            "COASE_SLOT": str(self._slot.number),
            "MAVEN_OPTS": f"-Dmaven.repo.local={scratch / 'maven'}",
        }

    def _venv_variables(self) -> dict[str, str]:
        """Where the project has no environment, `uv run` would make an empty one."""
        has_one = (self._slot.tree / ".venv").exists()
        return {} if has_one else {"UV_PROJECT_ENVIRONMENT": str(self._slot.spare_venv)}

    def _online_variables(self) -> dict[str, str]:
        caches = {"UV_CACHE_DIR": "uv", "PIP_CACHE_DIR": "pip", "npm_config_cache": "npm"}
        # uv.lock records its index, so pip's must not be put in its place.
        is_locked = (self._slot.tree / "uv.lock").exists()
        return {
            **({} if is_locked else self.indexes.pip_as_uv),
            **self.indexes.variables,
            **{name: str(self._terms.packages / folder) for name, folder in caches.items()},
        }

    def _sandbox(
        self, online: bool, readable: Sequence[Path] = (), writable: Sequence[Path] = ()
    ) -> Sandbox:
        terms, slot = self._terms, self._slot
        program = shutil.which("bwrap", path=terms.environ.get("PATH")) or shutil.which("bwrap")
        if program is None:
            raise CoaseError("bubblewrap is not installed. `coase doctor` says how to get it.")
        for_packages = self.indexes.paths() if online else [terms.packages]
        return Sandbox(
            program,
            readable=[*self._readable, *for_packages, *readable],
            writable=[slot.tree, slot.scratch, *([terms.packages] if online else []), *writable],
            hidden=[terms.home, terms.workspace, self._git_dir, terms.cache.parent],
            online=online,
        )
