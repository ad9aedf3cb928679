"""What the pool tells a checkout's keeper, and how it is framed on the pipe between them."""

import os
import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any

from coase.records.files import Edits

HEADER_BYTES = 8


@dataclass(frozen=True, slots=True)
class ResourceLimits:
    """A command that passes one of these is ended."""

    memory_bytes: int = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    processes: int = 1024
    output_bytes: int = 256 << 20
    file_bytes: int = 8 << 30


@dataclass(frozen=True, slots=True)
class PoolConfig:
    """What holds for every command of one pool."""

    workspace: Path
    cache: Path
    packages: Path
    environ: Mapping[str, str]
    secrets: tuple[str, ...]
    copied: tuple[str, ...]
    sandboxed: bool
    network: bool
    ports: tuple[int, ...]
    passed: tuple[str, ...]
    limits: ResourceLimits

    @property
    def home(self) -> Path:
        return Path(self.environ.get("HOME") or Path.home())


@dataclass(frozen=True, slots=True)
class CheckoutSlot:
    """One checkout's number and folders."""

    number: int
    folder: Path

    @property
    def tree(self) -> Path:
        return self.folder / "tree"

    @property
    def scratch(self) -> Path:
        """Caches and reports. With `tree`, all that a command can write."""
        return self.folder / "scratch"

    @property
    def spare_venv(self) -> Path:
        """Python's environment where setup has made no `.venv`."""
        return self.scratch / "venv"

    @property
    def programs(self) -> Path:
        return self.folder / "bin"


class JobKind(Enum):
    RUN = auto()
    CHECK = auto()
    RELOCK = auto()
    LEND = auto()  # Only make ready for the command.
    COLLECT = auto()  # Only tell how the files differ from the draft.


@dataclass(frozen=True, slots=True)
class Job:
    """One command on one draft, which is `edits` on top of `commit`."""

    purpose: JobKind
    commit: str
    edits: Edits
    command: str
    arguments: tuple[str, ...]
    setup: str | None
    owner: str
    timeout: float


@dataclass(frozen=True, slots=True)
class HarnessCommand:
    """A program that stays in a checkout, and what it needs that commands do not get."""

    argv: tuple[str, ...]
    variables: Mapping[str, str]
    readable: tuple[Path, ...]
    writable: tuple[Path, ...]


@dataclass(frozen=True, slots=True)
class HarnessLaunch:
    """How to start a guest, with its sandbox around it."""

    argv: tuple[str, ...]
    folder: Path
    variables: Mapping[str, str]
    limits: ResourceLimits


def frame(message: object) -> bytes:
    """Both ends run the same code outside the sandbox, so pickle is safe here."""
    body = pickle.dumps(message)
    return len(body).to_bytes(HEADER_BYTES) + body


def receive(pipe: int) -> Any:
    """One frame, and not a byte more. Raises `EOFError` once the other end has hung up."""
    return pickle.loads(_exactly(int.from_bytes(_exactly(HEADER_BYTES, pipe)), pipe))


def _exactly(size: int, pipe: int) -> bytearray:
    data = bytearray()
    while len(data) < size:
        if not (chunk := os.read(pipe, min(size - len(data), 1 << 20))):
            raise EOFError
        data += chunk
    return data
