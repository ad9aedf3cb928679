"""Reads each test's result from the reports that a check wrote."""

from collections.abc import Mapping

from coase.checkouts import disk
from coase.checkouts.ecosystems.base import TestRunner, Variables
from coase.checkouts.ecosystems.registry import ECOSYSTEMS
from coase.checkouts.files.tree import CheckoutTree
from coase.checkouts.slots import CheckoutSlot

_MAX_REPORT_BYTES = 100 << 20
_RUNNERS = [runner for each in ECOSYSTEMS for runner in each.test_runners]


class ReportReader:
    """Create this before a check starts, so that it can ignore the reports of earlier checks."""

    def __init__(self, slot: CheckoutSlot) -> None:
        self._root = slot.tree
        self._requested = {
            slot.scratch / name: each for each in _RUNNERS if (name := each.report_name)
        }
        self._old = self._find()
        for path in self._requested:
            disk.remove(path)

    def variables(self, user_variables: Mapping[str, str]) -> Variables:
        """Returns the variables that make test runners write reports."""
        requests = (
            each.request_report(path, user_variables) for path, each in self._requested.items()
        )
        return {name: value for request in requests for name, value in request.items()}

    def read(self, tree: CheckoutTree) -> dict[str, bool] | None:
        """Returns whether each test passed, or None if the check wrote no report."""
        found = self._find()
        files = [
            (each, disk.read(path, _MAX_REPORT_BYTES)) for path, each in self._requested.items()
        ]
        for path, changed in sorted(found.keys() - self._old.keys()):
            files.append((found[path, changed], tree.read(path, _MAX_REPORT_BYTES)))
        parsed = (runner.parse(file.content) for runner, file in files if file)
        reports = [cases for cases in parsed if cases is not None]
        tests: dict[str, bool] = {}
        for cases in reports:
            for name, passed in cases:
                tests[name] = passed and tests.get(name, True)
        return tests if reports else None

    def _find(self) -> dict[tuple[str, int], TestRunner]:
        """Finds the reports in the tree, keyed by path and change time."""
        return {
            (str(path.relative_to(self._root)), found.st_ctime_ns): runner
            for runner in _RUNNERS
            for glob in runner.report_globs
            for path in self._root.glob(glob)
            if (found := disk.status(path))
        }
