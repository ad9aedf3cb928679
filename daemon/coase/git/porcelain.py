"""Runs the git program, for work that depends on the user's index, filters, identity or hooks."""

import functools
import os
import re
import signal
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from coase.records.errors import CoaseError

EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

# Inherited when a git hook or alias starts Coase. They would point git at another repository.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX")
_BACKGROUND_CONFIG = f"core.hooksPath={os.devnull}", "core.splitIndex=false", "core.safecrlf=false"
_BACKGROUND_OPTIONS = [word for each in _BACKGROUND_CONFIG for word in ("-c", each)]


class GitError(CoaseError):
    """Git failed, or is missing. The message is git's own where it gave one."""


@dataclass(frozen=True, slots=True)
class Git:
    """Runs git in one work tree. Unless `interactive`, git runs no hooks and ignores Ctrl+C."""

    root: Path
    variables: Mapping[str, str] = field(default_factory=dict)
    interactive: bool = False
    settings: Mapping[str, str] = field(default_factory=dict)

    def __call__(self, *arguments: str, input: bytes = b"") -> str:
        return os.fsdecode(self.output(*arguments, input=input)).removesuffix("\n")

    def output(self, *arguments: str, input: bytes = b"", timeout: float | None = None) -> bytes:
        with self.start(*arguments) as process:
            try:
                output, errors = process.communicate(input, timeout)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # With the filter that it waits for.
                raise GitError(f"`git {arguments[0]}` did not end in {timeout} s.") from None
        if process.returncode:
            message = (errors or output).decode(errors="replace").strip()
            raise GitError(message or f"`git {arguments[0]}` exited with {process.returncode}.")
        return output

    def fields(self, command: str, *arguments: str) -> list[str]:
        """Run a command with `-z`, which quotes no names, and split its output at each NUL."""
        return os.fsdecode(self.output(command, "-z", *arguments)).split("\0")[:-1]

    def try_run(self, *arguments: str) -> str | None:
        """Run a command and return its output, or None if it fails."""
        with self.start(*arguments) as process:
            output, _ = process.communicate()
        return None if process.returncode else os.fsdecode(output).removesuffix("\n")

    def start(self, *arguments: str) -> "subprocess.Popen[bytes]":
        options = [] if self.interactive else _BACKGROUND_OPTIONS
        settings = [word for each in self.settings.items() for word in ("-c", "=".join(each))]
        try:
            return subprocess.Popen(
                ["git", "-C", self.root, *options, *settings, *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=self.environment,
                start_new_session=not self.interactive,
            )
        except FileNotFoundError as error:
            raise GitError("Coase needs git, which is not on PATH. Install it.") from error

    @property
    def environment(self) -> dict[str, str]:
        inherited = {key: text for key, text in os.environ.items() if key not in LOCATION_VARIABLES}
        quiet = {} if self.interactive else {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
        return {**inherited, **quiet, **self.variables}

    def with_environment(self, **variables: str) -> "Git":
        return replace(self, variables={**self.variables, **variables})


@functools.cache
def git_version() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", Git(Path("/"))("version"))[:2]))


def nul_terminated(names: Iterable[str]) -> bytes:
    """Encode names as the input of a command that is run with `-z`."""
    return b"".join(os.fsencode(name) + b"\0" for name in names)
