"""The checkouts of one run, lent to a command at a time, or to a guest for its whole stay."""

import contextlib
import dataclasses
import os
import sys
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from typing import Self

import anyio

from coase.checkouts.formatters import formattable, takes_paths
from coase.checkouts.jobs import Job, Limits, Purpose, Terms
from coase.checkouts.loans import Loan
from coase.checkouts.manifests import relock_command
from coase.checkouts.results import Ran
from coase.checkouts.slots import Claim
from coase.config.places import Places
from coase.config.settings import RunSettings, SandboxSettings
from coase.git.repository import Repository
from coase.trunk.draft import Draft

VERIFIER = "verifier"
_RELOCK_SECONDS = 600
_MAX_COMMAND_BYTES = 100_000  # Linux takes no argument over 128 KiB.
_CANNOT_RUN = 126  # As the shell has it.


# @design(drafts-in-memory v1)
class Pool:
    """A draft's base must be in the repository on disk. A full disk raises `OSError`."""

    def __init__(
        self,
        places: Places,
        repository: Repository,
        run: RunSettings,
        sandbox: SandboxSettings,
        environ: Mapping[str, str],
        secrets: Collection[str],
        limits: Limits | None = None,
    ) -> None:
        self.setup = run.setup
        """None detects it from each draft's own manifests. Empty means none."""
        terms = Terms(
            workspace=repository.root,
            cache=places.cache.resolve(),
            packages=places.package_cache.resolve(),
            environ=dict(environ),
            secrets=tuple(secrets),
            copied=tuple(run.copied),
            sandboxed=sandbox.mode != "off",
            network=sandbox.network,
            ports=tuple(dict.fromkeys(sandbox.ports)),
            passed=tuple(sandbox.env),
            limits=limits or Limits(),
        )
        cores = max(2, os.cpu_count() or 0)
        # Twice the cores, since commands also wait: for the disk, a database or a download.
        size = min(run.workers, max(2 * cores, run.parallel_checks or 0))
        self._agents = _Shelf(terms, size, for_verifier=False)
        self._verifier = _Shelf(terms, 1, for_verifier=True)
        # A guest waits for commands and for other guests, so it must never keep one waiting.
        self._guests = _Shelf(terms, sys.maxsize, for_verifier=False)
        self._checks = anyio.Semaphore(run.parallel_checks or cores + 1)
        # Agents queue here first, so the verifier waits for one check at most, not for them all.
        self._agents_checks = anyio.Semaphore(run.parallel_checks or cores)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        with anyio.CancelScope(shield=True):
            await self._agents.release()
            await self._verifier.release()
            await self._guests.release()

    async def run(self, draft: Draft, command: str, *, owner: str, timeout: float) -> Ran:
        """`edits` is what the command and setup changed."""
        return await self._do(Purpose.RUN, draft, command, owner, timeout)

    async def check(self, draft: Draft, command: str, *, owner: str, timeout: float) -> Ran:
        """`edits` holds only the lock files that setup made."""
        async with contextlib.nullcontext() if owner == VERIFIER else self._agents_checks:
            return await self._do(Purpose.CHECK, draft, command, owner, timeout)

    async def format(self, draft: Draft, command: str, *, owner: str, timeout: float) -> Ran:
        """Format the draft's changed files. `edits` holds no others, whatever the command did."""
        if not command.strip() or not (paths := formattable(command, draft.edits)):
            return Ran(0, "")
        arguments = tuple(f"./{path}" for path in paths)  # So that none is taken for an option.
        if takes_paths(command) and "$@" not in command:
            command = f'{command.rstrip()} "$@"'
        return _only(paths, await self._do(Purpose.RUN, draft, command, owner, timeout, arguments))

    async def relock(self, draft: Draft, paths: Collection[str], *, owner: str) -> Ran:
        """Bring these lock files in line with the manifests. `edits` is empty on failure."""
        if not paths:
            return Ran(0, "")
        ran = await self._do(Purpose.RELOCK, draft, relock_command(paths), owner, _RELOCK_SECONDS)
        return _only(paths if ran.exit_code == 0 else (), ran)

    @contextlib.asynccontextmanager
    async def lend(self, owner: str) -> AsyncIterator[Loan]:
        """A checkout that nobody else gets meanwhile."""
        async with self._guests.borrow(owner) as claim:
            yield Loan(claim, owner, lambda: self.setup)

    async def _do(
        self,
        purpose: Purpose,
        draft: Draft,
        command: str,
        owner: str,
        timeout: float,
        arguments: tuple[str, ...] = (),
    ) -> Ran:
        if problem := _unrunnable(command) or _unrunnable(self.setup or ""):
            return Ran(_CANNOT_RUN, problem)
        edits = dict(draft.edits)
        job = Job(purpose, draft.base.commit, edits, command, arguments, self.setup, owner, timeout)
        shelf = self._verifier if owner == VERIFIER else self._agents
        turn = self._checks if purpose is Purpose.CHECK else contextlib.nullcontext()
        async with shelf.borrow(owner) as claim, turn:
            return await claim.do(job)


class _Shelf:
    """Up to `size` checkouts. A new one is made only when all the others are in use."""

    def __init__(self, terms: Terms, size: int, *, for_verifier: bool) -> None:
        self._terms = terms
        self._for_verifier = for_verifier
        self._vacancies = anyio.Semaphore(size)
        self._free: list[Claim] = []  # The longest unused comes first.

    @contextlib.asynccontextmanager
    async def borrow(self, owner: str) -> AsyncIterator[Claim]:
        async with self._vacancies:
            if not self._free:
                self._free.append(Claim(self._terms, for_verifier=self._for_verifier))
            claim = next((each for each in self._free if each.owner == owner), self._free[0])
            self._free.remove(claim)
            claim.owner = owner
            try:
                yield claim
            finally:
                self._free.append(claim)

    async def release(self) -> None:
        while self._free:
            await self._free.pop().release()


def _only(paths: Iterable[str], ran: Ran) -> Ran:
    return dataclasses.replace(
        ran, edits={each: ran.edits[each] for each in paths if each in ran.edits}
    )


def _unrunnable(command: str) -> str | None:
    try:
        encoded = os.fsencode(command)
    except UnicodeEncodeError:
        return "The command is not valid Unicode."
    if b"\0" in encoded:
        return "A command cannot hold a NUL character."
    if len(encoded) > _MAX_COMMAND_BYTES:
        return f"The command is over {_MAX_COMMAND_BYTES:,} bytes. Put it in a file, and run that."
    return None
