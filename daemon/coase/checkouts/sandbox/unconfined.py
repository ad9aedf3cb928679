"""No sandbox: a command can do everything that the user can."""

from collections.abc import Mapping, Sequence

from coase.checkouts.sandbox.base import Sandbox, SandboxPolicy


class NoSandbox(Sandbox):
    def __init__(self, policy: SandboxPolicy, environ: Mapping[str, str]) -> None:
        pass

    @classmethod
    def problem(cls) -> None:
        return None

    def wrap(self, argv: Sequence[str]) -> list[str]:
        return list(argv)
