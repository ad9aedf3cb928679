"""Tracks which nodes of a cluster can hold checkouts, and how many."""

import contextlib
import math
from collections.abc import AsyncIterator

import anyio
from anyio import to_thread

from coase.checkouts.cluster import messages as m
from coase.checkouts.cluster.driver_client import DriverClient
from coase.checkouts.cluster.uploads import build_node_config
from coase.checkouts.jobs import PoolConfig, ResourceLimits
from coase.config.places import Places
from coase.records.errors import ClusterError
from coase.records.text import count

SURVEY_SECONDS = 2


class ClusterConnection:
    """The state that all of a pool's remote checkouts share."""

    def __init__(self, driver: DriverClient, config: PoolConfig, node_config: m.NodeConfig) -> None:
        self.driver, self.config, self.node_config = driver, config, node_config
        self.survey = m.ClusterSurvey((), 0)
        self._surveyed_at = -math.inf
        self._survey_lock = anyio.Lock(fast_acquire=True)

    @classmethod
    @contextlib.asynccontextmanager
    async def open(
        cls, address: str, places: Places, config: PoolConfig, limits: ResourceLimits | None
    ) -> AsyncIterator["ClusterConnection"]:
        async with DriverClient.open(address, config.environ, sandboxed=config.sandboxed) as driver:
            node_config = await to_thread.run_sync(build_node_config, places, config, limits)
            cluster = cls(driver, config, node_config)
            await cluster.capacity()
            yield cluster

    async def capacity(self) -> int:
        """Returns how many CPUs the run can use. Raises `ClusterError` if no node is usable."""
        async with self._survey_lock:
            if anyio.current_time() > self._surveyed_at + SURVEY_SECONDS:
                self.survey = await self.driver.survey()
                self._surveyed_at = anyio.current_time()
        require_nodes(self.driver.address, self.survey)
        return self.survey.capacity

    def invalidate_survey(self) -> None:
        self._surveyed_at = -math.inf


def require_nodes(address: str, survey: m.ClusterSurvey) -> None:
    if not survey.nodes:
        raise ClusterError(
            f"The Ray cluster at {address} has no node with a CPU. Start one, "
            'or set `cluster.address = ""` to run commands on this machine.'
        )
    if all(node.problem for node in survey.nodes):
        reasons = "".join(f"\n  {line}" for line in describe(address, survey)[1:])
        raise ClusterError(f"No node of the Ray cluster at {address} can run commands.{reasons}")


def describe(address: str, survey: m.ClusterSurvey) -> list[str]:
    """Returns a line for the cluster, and a line for each reason that nodes are left out."""
    usable = [node for node in survey.nodes if not node.problem]
    cpus = count(sum(node.cpus for node in usable), "CPU")
    unusable: dict[str, list[str]] = {}
    for node in survey.nodes:
        if node.problem:
            unusable.setdefault(node.problem, []).append(node.name)
    return [
        f"Commands run at {address}, on {count(len(usable), 'node')} with {cpus}.",
        *(f"Left out: {', '.join(names)}. {problem}" for problem, names in unusable.items()),
    ]
