"""Chooses the sandbox for this machine."""

from collections.abc import Mapping, Sequence

from coase.checkouts.sandbox.base import Sandbox, SandboxPolicy
from coase.checkouts.sandbox.bubblewrap import Bubblewrap


class NoSandbox(Sandbox):
    """Lets a command do everything that the user can."""

    def __init__(self, policy: SandboxPolicy, environ: Mapping[str, str]) -> None:
        pass

    @classmethod
    def problem(cls) -> None:
        return None

    def wrap(self, argv: Sequence[str]) -> list[str]:
        return list(argv)


def sandbox_type(*, sandboxed: bool) -> type[Sandbox]:
    return Bubblewrap if sandboxed else NoSandbox


def sandbox_problem() -> str | None:
    """Says why commands cannot be sandboxed here, and how to fix that. None if they can."""
    return sandbox_type(sandboxed=True).problem()
