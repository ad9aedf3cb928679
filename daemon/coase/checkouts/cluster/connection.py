"""A cluster as a run sees it: which nodes can keep checkouts, and how many."""

import contextlib
import math
from collections.abc import AsyncIterator

import anyio
from anyio import to_thread

from coase.checkouts.cluster import messages as m
from coase.checkouts.cluster.driver_client import Link
from coase.checkouts.cluster.uploads import draw_up
from coase.checkouts.jobs import PoolConfig, ResourceLimits
from coase.config.places import Places
from coase.records.errors import ClusterError
from coase.records.text import count

SURVEY_SECONDS = 2


class Fleet:
    """What all of a pool's checkouts on a cluster share."""

    def __init__(self, link: Link, terms: PoolConfig, charter: m.Charter) -> None:
        self.link, self.terms, self.charter = link, terms, charter
        self.survey = m.Survey((), 0)
        self._surveyed = -math.inf
        self._surveying = anyio.Lock(fast_acquire=True)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, address: str, places: Places, terms: PoolConfig, limits: ResourceLimits | None
    ) -> AsyncIterator["Fleet"]:
        async with Link.open(address, terms.environ, sandboxed=terms.sandboxed) as link:
            fleet = cls(link, terms, await to_thread.run_sync(draw_up, places, terms, limits))
            await fleet.room()
            yield fleet

    async def room(self) -> int:
        """How many CPUs the run can have. Raises `ClusterError` if no node is fit."""
        async with self._surveying:
            if anyio.current_time() > self._surveyed + SURVEY_SECONDS:
                self.survey = await self.link.survey()
                self._surveyed = anyio.current_time()
        require_nodes(self.link.address, self.survey)
        return self.survey.room

    def doubt(self) -> None:
        """Something has happened that the last survey did not foresee."""
        self._surveyed = -math.inf


def require_nodes(address: str, survey: m.Survey) -> None:
    if not survey.nodes:
        raise ClusterError(
            f"The Ray cluster at {address} has no node with a CPU. Start one, "
            'or set `cluster.address = ""` to run commands on this machine.'
        )
    if all(node.problem for node in survey.nodes):
        reasons = "".join(f"\n  {line}" for line in describe(address, survey)[1:])
        raise ClusterError(f"No node of the Ray cluster at {address} can run commands.{reasons}")


def describe(address: str, survey: m.Survey) -> list[str]:
    """A line for the cluster, and one for each reason that nodes are left out."""
    fit = [node for node in survey.nodes if not node.problem]
    cpus = count(sum(node.cpus for node in fit), "CPU")
    unfit: dict[str, list[str]] = {}
    for node in survey.nodes:
        if node.problem:
            unfit.setdefault(node.problem, []).append(node.name)
    return [
        f"Commands run at {address}, on {count(len(fit), 'node')} with {cpus}.",
        *(f"Left out: {', '.join(names)}. {problem}" for problem, names in unfit.items()),
    ]
