"""One checkout at work: bring it to the draft, set it up, run the command, see what changed."""

import re

from coase.checkouts.files.git_dir import GitDir
from coase.checkouts.files.reports import Reports
from coase.checkouts.files.source import Lender
from coase.checkouts.files.sync import Contents, Harvest
from coase.checkouts.jobs import (
    CheckoutSlot,
    HarnessCommand,
    HarnessLaunch,
    Job,
    JobKind,
    PoolConfig,
)
from coase.checkouts.processes.launcher import Ended, Launcher
from coase.checkouts.processes.setup_state import Setups
from coase.checkouts.processes.shell import Shell
from coase.checkouts.redaction import Secrets
from coase.checkouts.results import CommandResult
from coase.records.paths import matches
from coase.records.text import abridge, printable
from coase.trunk.draft import Draft

MAX_OUTPUT_CHARACTERS = 30_000
SETUP_SECONDS = 1800

_NOTHING_RAN = Ended(0, "", 0, timed_out=False)
_CALLS_PYTEST = re.compile(r"(?:^\s*|[;&|(]\s*|-m\s+|\brun\s+)pytest\b")
_SUPPLY_PYTEST = "python -c 'import pytest' 2>/dev/null || uv pip install --python python pytest"
_OVERWRITTEN = re.compile(r"^.*\r(?=[^\r\n])", re.MULTILINE)  # As a progress bar's past states are.


class Checkout:
    def __init__(
        self, slot: CheckoutSlot, terms: PoolConfig, lender: Lender, launcher: Launcher, first: Job
    ) -> None:
        for folder in (slot.tree, slot.scratch, terms.packages):
            folder.mkdir(parents=True, exist_ok=True)
        self._slot = slot
        self._terms = terms
        self._lender, repository = lender, lender.repository
        self._draft = Draft(lender.snapshot(first.commit), first.edits)
        self._shell = Shell(slot, terms, repository.objects_dir, launcher)
        copied = lender.copied_files(terms.copied)
        passed = [f"{name}={terms.environ.get(name, '')}" for name in terms.passed]
        self._secrets = Secrets(
            terms.secrets, copied.values(), [*passed, *self._shell.indexes.texts()]
        )
        self._contents = Contents(slot.tree, lender, self._draft, copied, self._secrets)
        self._git_dir = GitDir(slot.tree, repository, list(copied))
        self._setups = Setups(slot)
        self._setups.notice(self._draft, self._draft.paths())
        self._has_pytest = False

    def do(self, job: Job) -> CommandResult:
        base = self._draft.base
        base = base if base.commit == job.commit else self._lender.snapshot(job.commit)
        self._draft = Draft(base, job.edits)
        if job.purpose is JobKind.COLLECT:
            self._setups.notice(self._draft, self._contents.assume(self._draft))
            return self._result(_NOTHING_RAN, self._harvest())
        self._bring_to(job)
        if job.purpose is JobKind.RELOCK:
            self._setups.forget()  # Some tools install as they lock.
            return self._result(self._shell.set_up(job.command, job.timeout), self._harvest())
        if failure := self._set_up(job):
            return CommandResult(
                failure.exit_code, self._clean(failure.output), 0, failure.timed_out, {}, True
            )
        if job.purpose is JobKind.CHECK:
            return self._check(job)
        if job.purpose is JobKind.LEND:
            return CommandResult(0, "")
        ended = self._shell.run(job.command, job.arguments, job.timeout, report=False)
        return self._result(ended, self._harvest())

    def admit(self, guest: HarnessCommand) -> tuple[HarnessLaunch, Secrets]:
        """How to start the guest, and what to take out of all that it says."""
        return self._shell.invocation(guest), self._secrets

    def _bring_to(self, job: Job) -> None:
        differing = self._contents.bring_to(self._draft, gently=job.purpose is JobKind.LEND)
        self._setups.notice(self._draft, differing)
        self._git_dir.bring_to(job.commit, job.owner)

    def _set_up(self, job: Job) -> Ended | None:
        """Returns the step that failed, if one did."""
        command = self._setups.command(job.setup)
        if not self._setups.is_done(self._draft, command):
            self._setups.begin(command)
            # uv builds a project again only when one of these is newer than its last build.
            self._contents.start_over(renewed=("pyproject.toml", "setup.py"))
            self._has_pytest = False
            if command and (failure := self._step(command)):
                return failure
            made = self._harvest().edits
            self._contents.keep(made)
            self._setups.finish(self._draft, command, made)
        # Many projects run pytest without declaring it, and a new one has nowhere to declare it.
        if job.setup is None and not self._has_pytest and _CALLS_PYTEST.search(job.command):
            if failure := self._step(_SUPPLY_PYTEST):
                return failure
            self._has_pytest = True
        return None

    def _step(self, command: str) -> Ended | None:
        ended = self._shell.set_up(command, SETUP_SECONDS)
        if ended.exit_code == 0:
            return None
        output = f"Setup: {command}\n{ended.output}"
        return Ended(ended.exit_code, output, ended.seconds, ended.timed_out)

    def _check(self, job: Job) -> CommandResult:
        reports = Reports(self._slot.tree, self._shell.reports)
        ended = self._shell.run(job.command, job.arguments, job.timeout, report=True)
        self._contents.tree.changes()  # The command may have put a symlink where a folder was.
        tests = reports.tests(self._contents.tree)
        named = tests and {self._clean(name): passed for name, passed in tests.items()}
        return self._result(ended, Harvest(self._contents.lock_files()), named)

    def _harvest(self) -> Harvest:
        harvest = self._contents.harvest()
        for path in list(harvest.edits):
            if matches(path, self._terms.copied) and not self._draft.mode(path):
                del harvest.edits[path]
        return harvest

    def _result(
        self, ended: Ended, harvest: Harvest, tests: dict[str, bool] | None = None
    ) -> CommandResult:
        notes = "".join(f"\n[{note}]" for note in harvest.notes())
        output = self._clean(ended.output + notes)
        return CommandResult(
            ended.exit_code, output, ended.seconds, ended.timed_out, harvest.edits, tests=tests
        )

    def _clean(self, output: str) -> str:
        text = self._secrets.redact(printable(_OVERWRITTEN.sub("", output)))
        return abridge(text, MAX_OUTPUT_CHARACTERS)
