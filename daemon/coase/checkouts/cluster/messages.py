"""The messages between the daemon, its Ray driver and the checkouts' processes on nodes."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from coase.checkouts.jobs import ResourceLimits
from coase.records.files import File

CHUNK_BYTES = 1 << 20


class SurveyRequest(NamedTuple):
    """The reply is a `ClusterSurvey`."""


class NodeStatus(NamedTuple):
    name: str
    cpus: int
    problem: str | None
    """Why the node cannot hold checkouts, and how to fix that."""


class ClusterSurvey(NamedTuple):
    """The nodes that have CPUs."""

    nodes: tuple[NodeStatus, ...]
    capacity: int
    """The number of their CPUs that are free or reserved by this driver."""


class ClearRequest(NamedTuple):
    """Removes a workspace's cache from the nodes. The reply is its size in bytes."""

    workspace: str
    dry_run: bool


class PlacementRequest(NamedTuple):
    """The reply is a node's name, and the channel then leads to a checkout on that node."""

    cpus: int
    seconds: float


@dataclass(eq=False)
class NotPlacedError(Exception):
    """A job did not start, because it timed out waiting for a CPU or its node left the cluster."""

    timed_out: bool = False


class NodeConfig(NamedTuple):
    """The part of a pool's settings that is sent to nodes, which use their own for the rest."""

    workspace: str
    variables: Mapping[str, str]
    globs: tuple[str, ...]
    copied: Mapping[str, File]
    tags: bytes
    shallow: bytes
    sandboxed: bool
    network: bool
    ports: tuple[int, ...]
    limits: ResourceLimits | None


class PackRequest(NamedTuple):
    """The reply is chunks, ending with an empty one. `folder` names a submodule, or is empty."""

    folder: str
    wanted: tuple[str, ...]
    known: tuple[str, ...]


class LfsRequest(NamedTuple):
    """The reply is like that to a `PackRequest`."""

    folder: str
    name: str
