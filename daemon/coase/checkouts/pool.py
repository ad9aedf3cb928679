"""The checkouts of one run, lent to a command at a time, or to a guest for its whole stay."""

import contextlib
import dataclasses
import functools
import os
import sys
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from typing import Any, Self

import anyio

from coase.checkouts.allocator import Shelf
from coase.checkouts.cluster.connection import Fleet, describe
from coase.checkouts.cluster.remote import RemoteShelf
from coase.checkouts.ecosystems.registry import relock_command
from coase.checkouts.formatters import formattable, takes_paths
from coase.checkouts.jobs import Job, JobKind, PoolConfig, ResourceLimits
from coase.checkouts.lease import Lease
from coase.checkouts.processes.local import Claim
from coase.checkouts.results import CommandResult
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
    """A draft's base must be in the repository on disk.

    A full disk raises `OSError`. With the address of a `cluster`, one that can take no commands
    raises `ClusterError`.
    """

    def __init__(
        self,
        places: Places,
        repository: Repository,
        run: RunSettings,
        sandbox: SandboxSettings,
        environ: Mapping[str, str],
        secrets: Collection[str],
        limits: ResourceLimits | None = None,
        *,
        cluster: str = "",
    ) -> None:
        self.setup = run.setup
        """None detects it from each draft's own manifests. Empty means none."""
        terms = PoolConfig(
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
            limits=limits or ResourceLimits(),
        )
        self.notes: list[str] = []
        """What the user should know about where commands run."""
        self._run = run
        self._cluster = Fleet.open(cluster, places, terms, limits) if cluster else None
        self._stack = contextlib.AsyncExitStack()
        cores = max(2, os.cpu_count() or 0)
        # Twice the cores, since commands also wait: for the disk, a database or a download.
        size = min(run.workers, max(2 * cores, run.parallel_checks or 0))
        for_agents = functools.partial(Claim, terms, for_verifier=False)
        self._agents: Shelf[Any] = Shelf(for_agents, size)
        self._verifier: Shelf[Any] = Shelf(functools.partial(Claim, terms, for_verifier=True), 1)
        # A guest waits for commands and for other guests, so it must never keep one waiting.
        self._guests = Shelf(for_agents, sys.maxsize)
        at_once = run.workers if cluster else cores  # A cluster's own size is the limit there.
        self._checks = anyio.Semaphore(run.parallel_checks or at_once + 1)
        # Agents queue here first, so the verifier waits for one check at most, not for them all.
        self._agents_checks = anyio.Semaphore(run.parallel_checks or at_once)

    async def __aenter__(self) -> Self:
        if self._cluster:  # Guests stay on this machine, where their logins are.
            fleet = await self._stack.enter_async_context(self._cluster)
            self._agents = RemoteShelf(fleet, self._run.workers, for_verifier=False)
            self._verifier = RemoteShelf(fleet, 1, for_verifier=True)
            self.notes = describe(fleet.link.address, fleet.survey)
        return self

    async def __aexit__(self, *exception: object) -> None:
        with anyio.CancelScope(shield=True):
            async with self._stack:
                await self._agents.release()
                await self._verifier.release()
                await self._guests.release()

    async def run(self, draft: Draft, command: str, *, owner: str, timeout: float) -> CommandResult:
        """`edits` is what the command and setup changed."""
        return await self._do(JobKind.RUN, draft, command, owner, timeout)

    async def check(
        self, draft: Draft, command: str, *, owner: str, timeout: float
    ) -> CommandResult:
        """`edits` holds only the lock files that setup made."""
        async with contextlib.nullcontext() if owner == VERIFIER else self._agents_checks:
            return await self._do(JobKind.CHECK, draft, command, owner, timeout)

    async def format(
        self, draft: Draft, command: str, *, owner: str, timeout: float
    ) -> CommandResult:
        """Format the draft's changed files. `edits` holds no others, whatever the command did."""
        if not command.strip() or not (paths := formattable(command, draft.edits)):
            return CommandResult(0, "")
        arguments = tuple(f"./{path}" for path in paths)  # So that none is taken for an option.
        if takes_paths(command) and "$@" not in command:
            command = f'{command.rstrip()} "$@"'
        return _only(paths, await self._do(JobKind.RUN, draft, command, owner, timeout, arguments))

    async def relock(self, draft: Draft, paths: Collection[str], *, owner: str) -> CommandResult:
        """Bring these lock files in line with the manifests. `edits` is empty on failure."""
        if not paths:
            return CommandResult(0, "")
        ran = await self._do(JobKind.RELOCK, draft, relock_command(paths), owner, _RELOCK_SECONDS)
        return _only(paths if ran.exit_code == 0 else (), ran)

    @contextlib.asynccontextmanager
    async def lease(self, owner: str) -> AsyncIterator[Lease]:
        """A checkout that nobody else gets meanwhile."""
        async with self._guests.borrow(owner) as claim:
            yield Lease(claim, owner, lambda: self.setup)

    async def _do(
        self,
        purpose: JobKind,
        draft: Draft,
        command: str,
        owner: str,
        timeout: float,
        arguments: tuple[str, ...] = (),
    ) -> CommandResult:
        if problem := _unrunnable(command) or _unrunnable(self.setup or ""):
            return CommandResult(_CANNOT_RUN, problem)
        edits = dict(draft.edits)
        job = Job(purpose, draft.base.commit, edits, command, arguments, self.setup, owner, timeout)
        shelf = self._verifier if owner == VERIFIER else self._agents
        turn = self._checks if purpose is JobKind.CHECK else contextlib.nullcontext()
        return await shelf.do(job, turn)


def _only(paths: Iterable[str], ran: CommandResult) -> CommandResult:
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
