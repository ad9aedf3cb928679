"""Chooses the sandbox for this machine."""

from coase.checkouts.sandbox.base import Sandbox
from coase.checkouts.sandbox.bubblewrap import Bubblewrap
from coase.checkouts.sandbox.unconfined import NoSandbox


def sandbox_type(*, sandboxed: bool) -> type[Sandbox]:
    return Bubblewrap if sandboxed else NoSandbox


def sandbox_problem() -> str | None:
    """Says why commands cannot be sandboxed here, and how to fix that. None if they can."""
    return sandbox_type(sandboxed=True).problem()
