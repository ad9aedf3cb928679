"""What the daemon says to its Ray driver, and to a keeper on a node."""

from collections.abc import Mapping
from dataclasses import dataclass

from coase.checkouts.jobs import ResourceLimits
from coase.records.files import File

CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Look:
    """Answered with a `Survey`."""


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    cpus: int
    problem: str | None
    """Why it can keep no checkout, with the mend."""


@dataclass(frozen=True, slots=True)
class Survey:
    """The nodes that have CPUs."""

    nodes: tuple[Node, ...]
    room: int
    """How many of their CPUs are this driver's, or free."""


@dataclass(frozen=True, slots=True)
class Clear:
    """Remove what the nodes keep for a workspace. Answered with how many bytes that is."""

    workspace: str
    dry_run: bool


@dataclass(frozen=True, slots=True)
class Place:
    """Answered with `Placed` or `Unplaced`. After the first, the other end is the keeper."""

    cpus: int
    seconds: float


@dataclass(frozen=True, slots=True)
class Placed:
    node: str


@dataclass(frozen=True, slots=True)
class Unplaced:
    timed_out: bool
    """Otherwise, a node has left meanwhile."""


@dataclass(frozen=True, slots=True)
class Charter:
    """As much of a pool's terms as a node is told. The rest is the node's own."""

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
class PackWanted:
    """Answered in chunks, of which the last is empty. `folder` names a submodule, or is empty."""

    folder: str
    wanted: tuple[str, ...]
    known: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class LfsWanted:
    """Answered like `PackWanted`."""

    folder: str
    name: str
