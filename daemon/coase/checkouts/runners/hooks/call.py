"""The interface between a runner's module and Coase. `call.cjs` is the same for JavaScript."""

from __future__ import annotations

import json
import os
from pathlib import Path

REPORTS = "COASE_REPORTS"
"""The variable that names the folder for reports. Without it, no hook does anything."""


class Call:
    """One call of a test runner. A call that never ends, as after a crash, is a build failure.

    `REPORTS` is unset until the call ends, so a runner that a test starts is left alone.
    """

    def __init__(self) -> None:
        self.tests: list[tuple[str, str]] = []
        """Each test's name, and "passed", "failed" or "skipped"."""
        self.problems: set[str] = set()
        """May hold "build_failed" and "stopped_early"."""
        self._folder = os.environ.pop(REPORTS)
        self._started = Path(self._folder, f"{os.urandom(8).hex()}.started")
        self._started.touch()

    @property
    def failed(self) -> bool:
        return any(status == "failed" for _, status in self.tests)

    def end(self, status: int) -> int:
        """Writes the report. Given the runner's exit status, returns the one to exit with.

        That is 0 if only named tests failed, so that the rest of the check runs.
        """
        if status and not self.failed and not self.problems:
            self.problems.add("build_failed")
        goes_on = self.failed and not self.problems and os.environ.get("COASE_KEEP_GOING") != "0"
        report = {"tests": self.tests, "problems": sorted(self.problems), "went_on": goes_on}
        self._started.with_suffix(".json").write_text(json.dumps(report))
        os.environ[REPORTS] = self._folder
        return 0 if goes_on else status

    def cancel(self) -> None:
        """Ends a call that was not meant to run tests, such as one that lists them."""
        self._started.unlink()
        os.environ[REPORTS] = self._folder


def relative(path: str | Path) -> str:
    """Returns the path from the checkout's root, which is the same in every checkout."""
    return os.path.relpath(os.path.realpath(path), os.environ["COASE_ROOT"])
