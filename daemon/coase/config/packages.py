"""Checks that an optional package is installed, and says how to install it."""

import shlex
import sys
from importlib.util import find_spec

from coase.records.errors import CoaseError


def require_package(
    needed_by: str, requirement: str, *modules: str, error: type[CoaseError] = CoaseError
) -> None:
    """Raise `error` unless each of `modules`, which `requirement` provides, can be imported."""
    if missing := next((name for name in modules if not _is_installed(name)), None):
        raise error(
            f"{needed_by} needs the Python package `{missing}`, which is not installed. "
            f"Run `{_install_command(requirement)}`."
        )


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:  # Its parent package is missing too.
        return False


def _install_command(requirement: str) -> str:
    """For Coase's own environment, which may not be the shell's. pipx and uv give it no pip."""
    installer = ["pip"] if _is_installed("pip") else ["uv", "pip"]
    return shlex.join([sys.executable, "-m", *installer, "install", requirement])
