"""Runs a job in a checkout: syncs the files, runs setup and the command, and collects changes."""

import re
from dataclasses import replace

from coase.checkouts.ecosystems.registry import ECOSYSTEMS
from coase.checkouts.files.git_dir import GitDir
from coase.checkouts.files.reports import ReportReader
from coase.checkouts.files.source import WorkspaceSource
from coase.checkouts.files.sync import CollectedChanges, FileSync
from coase.checkouts.jobs import HarnessCommand, HarnessLaunch, Job, JobKind, PoolConfig
from coase.checkouts.processes.setup_state import SetupState
from coase.checkouts.processes.shell import Shell
from coase.checkouts.redaction import Redactor
from coase.checkouts.results import CommandResult
from coase.checkouts.slots import CheckoutSlot
from coase.records.paths import matches
from coase.records.text import abridge, printable
from coase.trunk.draft import Draft

MAX_OUTPUT_CHARACTERS = 30_000
SETUP_SECONDS = 1800

_OVERWRITTEN = re.compile(r"^.*\r(?=[^\r\n])", re.MULTILINE)  # Old states of a progress bar.
_TOUCHED_BEFORE_SETUP = [name for each in ECOSYSTEMS for name in each.touched_before_setup]
_ON_DEMAND = [pair for each in ECOSYSTEMS for pair in each.installed_on_demand.items()]


class Checkout:
    def __init__(
        self, slot: CheckoutSlot, config: PoolConfig, source: WorkspaceSource, first: Job
    ) -> None:
        for folder in (slot.tree, slot.scratch, config.packages):
            folder.mkdir(parents=True, exist_ok=True)
        self._slot, self._config, self._source = slot, config, source
        self._draft = Draft(source.snapshot(first.commit), first.edits)
        self._shell = Shell(slot, config, source.repository.objects_dir)
        copied = source.copied_files(config.copied)
        self._redactor = Redactor(config.secrets, copied.values(), self._shell.settings())
        self._files = FileSync(slot.tree, source, self._draft, copied, self._redactor)
        self._git_dir = GitDir(slot.tree, source.repository, list(copied))
        self._setup = SetupState(slot)
        self._setup.update_inputs(self._draft, self._draft.paths())
        self._installed: set[str] = set()  # The on-demand installs that have run since setup.

    def run_job(self, job: Job) -> CommandResult:
        base = self._draft.base
        base = base if base.commit == job.commit else self._source.snapshot(job.commit)
        self._draft = Draft(base, job.edits)
        if job.kind is JobKind.COLLECT:
            self._setup.update_inputs(self._draft, self._files.mark_synced(self._draft))
            return self._finish(CommandResult(0, ""), self._collect())
        differing = self._files.sync(self._draft, keep_equal=job.kind is JobKind.PREPARE)
        self._setup.update_inputs(self._draft, differing)
        self._git_dir.sync(job.commit, job.owner)
        if job.kind is JobKind.RELOCK:
            self._setup.invalidate()  # Some tools install as they lock.
            return self._finish(self._shell.run_setup(job.command, job.timeout), self._collect())
        if failure := self._set_up(job) or self._install_on_demand(job):
            return failure
        if job.kind is JobKind.CHECK:
            return self._check(job)
        if job.kind is JobKind.PREPARE:
            return CommandResult(0, "")
        result = self._shell.run(job.command, job.arguments, job.timeout)
        return self._finish(result, self._collect())

    def prepare_harness(self, harness: HarnessCommand) -> tuple[HarnessLaunch, Redactor]:
        """Returns the harness's sandboxed command, and the redactor for its output."""
        return self._shell.prepare_harness(harness), self._redactor

    def _set_up(self, job: Job) -> CommandResult | None:
        """Runs setup unless it is up to date. Returns its result if it failed."""
        command = self._setup.command(job.setup)
        if self._setup.is_current(self._draft, command):
            return None
        self._setup.begin(command)
        self._files.discard_setup_output(rewrite=_TOUCHED_BEFORE_SETUP)
        self._installed.clear()
        if command and (failure := self._run_setup_step(command)):
            return failure
        output = self._collect().edits
        self._files.keep_setup_output(output)
        self._setup.finish(self._draft, command, output)
        return None

    def _install_on_demand(self, job: Job) -> CommandResult | None:
        """Installs tools that the command calls, unless the user has configured their own setup."""
        for pattern, install in _ON_DEMAND if job.setup is None else ():
            if install not in self._installed and re.search(pattern, job.command):
                if failure := self._run_setup_step(install):
                    return failure
                self._installed.add(install)
        return None

    def _run_setup_step(self, command: str) -> CommandResult | None:
        result = self._shell.run_setup(command, SETUP_SECONDS)
        if result.exit_code == 0:
            return None
        output = self._clean(f"Setup: {command}\n{result.output}")
        return replace(result, output=output, seconds=0, setup_failed=True)

    def _check(self, job: Job) -> CommandResult:
        reports = ReportReader(self._slot)
        variables = reports.variables(self._config.passed_variables)
        result = self._shell.run(job.command, job.arguments, job.timeout, variables)
        self._files.tree.changes()  # The command may have replaced a folder with a symlink.
        tests = reports.read(self._files.tree)
        tests = tests and {self._clean(name): passed for name, passed in tests.items()}
        lock_files = CollectedChanges(self._files.new_lock_files())
        return self._finish(replace(result, tests=tests), lock_files)

    def _collect(self) -> CollectedChanges:
        changes = self._files.collect()
        for path in list(changes.edits):
            if matches(path, self._config.copied) and not self._draft.mode(path):
                del changes.edits[path]
        return changes

    def _finish(self, result: CommandResult, changes: CollectedChanges) -> CommandResult:
        output = self._clean(result.output + changes.notes())
        return replace(result, output=output, edits=changes.edits)

    def _clean(self, output: str) -> str:
        text = self._redactor.redact(printable(_OVERWRITTEN.sub("", output)))
        return abridge(text, MAX_OUTPUT_CHARACTERS)
