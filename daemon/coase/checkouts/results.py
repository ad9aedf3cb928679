"""The result of a command."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from coase.records.files import Edits


@dataclass(frozen=True, slots=True)
class CommandResult:
    """With `setup_failed`, the code and output are setup's, and the command never started."""

    exit_code: int
    output: str
    seconds: float = 0.0
    """The command's own time, without setup or the wait for a checkout."""
    timed_out: bool = False
    edits: Edits = field(default_factory=dict)
    setup_failed: bool = False
    tests: Mapping[str, bool] | None = None
    """Whether each test passed, if a check wrote a test report."""
