"""The messages between the daemon, its Ray driver and the checkouts' processes on nodes."""

from collections.abc import Mapping
from dataclasses import dataclass

from coase.checkouts.jobs import ResourceLimits
from coase.records.files import File

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class SurveyRequest:
    """The reply is a `ClusterSurvey`."""


@dataclass(frozen=True, slots=True)
class NodeStatus:
    name: str
    cpus: int
    problem: str | None
    """Why the node cannot hold checkouts, and how to fix that."""


@dataclass(frozen=True, slots=True)
class ClusterSurvey:
    """The nodes that have CPUs."""

    nodes: tuple[NodeStatus, ...]
    capacity: int
    """The number of their CPUs that are free or reserved by this driver."""


@dataclass(frozen=True, slots=True)
class ClearRequest:
    """Removes a workspace's cache from the nodes. The reply is its size in bytes."""

    workspace: str
    dry_run: bool


@dataclass(frozen=True, slots=True)
class PlacementRequest:
    """The reply is `Placed` or `NotPlaced`. After `Placed`, the channel leads to the checkout."""

    cpus: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Placed:
    node: str


@dataclass(frozen=True, slots=True)
class NotPlaced:
    timed_out: bool
    """If False, a node left the cluster during placement."""


@dataclass(frozen=True, slots=True)
class NodeConfig:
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


@dataclass(frozen=True, slots=True)
class PackRequest:
    """The reply is chunks, ending with an empty one. `folder` names a submodule, or is empty."""

    folder: str
    wanted: tuple[str, ...]
    known: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class LfsRequest:
    """The reply is like that to a `PackRequest`."""

    folder: str
    name: str
