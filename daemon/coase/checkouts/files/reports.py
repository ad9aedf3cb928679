"""Attaches the runners' hooks to a check, and collects the reports that it wrote."""

from dataclasses import replace
from pathlib import Path

from coase.checkouts import disk
from coase.checkouts.ecosystems.registry import ECOSYSTEMS
from coase.checkouts.files.tree import CheckoutTree
from coase.checkouts.jobs import CommandResult, PoolConfig
from coase.checkouts.runners import chains
from coase.checkouts.runners.installation import install_hooks
from coase.checkouts.runners.results import combine, parse_call, parse_junit
from coase.checkouts.slots import CheckoutSlot

_MAX_BYTES = 100 << 20
_GLOBS = [glob for each in ECOSYSTEMS for glob in each.report_globs]


class ReportReader:
    """Create this before a check starts, so that it can ignore the reports of earlier checks."""

    def __init__(self, slot: CheckoutSlot, config: PoolConfig, command: str) -> None:
        self._root, self._folder, self._junit = slot.tree, slot.scratch / "reports", slot.junit
        self._may_hide_links = chains.may_hide_links(command)
        self._old = self._find()
        disk.remove(self._junit)
        disk.remove(self._folder)
        self._folder.mkdir()
        if not (hooks := slot.shims / "checks").exists():
            install_hooks(hooks, config.environ.get("PATH", ""))
        self.variables = {
            "COASE_HOOKS": hooks,
            "COASE_REPORTS": self._folder,
            "COASE_ROOT": slot.tree.resolve(),
        }
        self.command = f'. "$COASE_HOOKS/coase_hooks/activate.sh"; {chains.instrument(command)}'
        """The command to run, with `variables`, in place of the check's own."""

    def read(self, result: CommandResult, tree: CheckoutTree) -> CommandResult:
        """Adds the tests and the problems to the check's result."""
        markers = [] if self._folder.is_symlink() else self._folder.glob("*.started")
        calls = sorted((_changed(each), each.with_suffix(".json")) for each in markers)
        reports = [parse_call(_content(report)) for _, report in calls]
        # XML from the time of a call is the project's own copy of what the hook has reported.
        spans = [range(start, _changed(report) + 1) for start, report in calls]
        written = [(tree.read(path, _MAX_BYTES), time) for path, time in self._find() - self._old]
        written.append((disk.read(self._junit, _MAX_BYTES), _changed(self._junit)))
        junit = parse_junit(
            file.content for file, time in written if file and not any(time in s for s in spans)
        )
        if (self._folder / chains.PIPED_FAILURE).exists():
            result = replace(result, exit_code=result.exit_code or 1)
        return combine(
            result,
            [*reports, junit] if junit else reports,
            reached_end=(self._folder / chains.LAST_LINK).exists(),
            may_hide_links=self._may_hide_links,
        )

    def _find(self) -> set[tuple[str, int]]:
        """Finds the path and change time of each JUnit XML file in the tree."""
        paths = (path for glob in _GLOBS for path in self._root.glob(glob))
        return {(str(path.relative_to(self._root)), _changed(path)) for path in paths}


def _changed(path: Path) -> int:
    return found.st_ctime_ns if (found := disk.status(path)) else 0


def _content(path: Path) -> bytes:
    return file.content if (file := disk.read(path, _MAX_BYTES)) else b""
