"""Sends settings, git packs and LFS objects from the user's workspace to nodes."""

import contextlib
import os
import secrets
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import anyio
from anyio import to_thread

from coase.checkouts.cluster.messages import CHUNK_BYTES, LfsRequest, NodeConfig, PackRequest
from coase.checkouts.files.git_dir import shallow_commits, tags
from coase.checkouts.files.source import WorkspaceSource
from coase.checkouts.jobs import PoolConfig, ResourceLimits
from coase.config.places import Places
from coase.git.porcelain import Git, GitError
from coase.records.errors import CoaseError
from coase.records.files import File

Send = Callable[[bytes], Awaitable[None]]

_NAME_FILE = "name-on-nodes"
# A partial clone would otherwise download its whole history first.
_PACK_OPTIONS = ("--quiet", "--stdout", "--revs", "--thin", "--missing=allow-promisor")


def node_cache_name(places: Places) -> str | None:
    """Names this workspace's cache folder on nodes. None if it has never used a cluster."""
    try:
        return f"cluster-{int((places.state / _NAME_FILE).read_text(), 16):016x}"
    except (FileNotFoundError, ValueError):
        return None


def build_node_config(
    places: Places, config: PoolConfig, limits: ResourceLimits | None
) -> NodeConfig:
    """Redacts provider keys, even in variables and files that the user asked to send."""
    # The name is random, since two users of a cluster can have their workspaces at the same path.
    while not (name := node_cache_name(places)):
        places.state.mkdir(mode=0o700, exist_ok=True)
        (places.state / _NAME_FILE).write_text(secrets.token_hex(8))

    def redact(content: bytes) -> bytes:
        for key in config.secrets:
            content = content.replace(os.fsencode(key), b"[redacted]")
        return content

    source = WorkspaceSource(config.workspace)
    copied, passed = source.copied_files(config.copied), config.passed_variables
    return NodeConfig(
        workspace=name,
        variables={each: os.fsdecode(redact(os.fsencode(text))) for each, text in passed.items()},
        globs=config.copied,
        copied={path: File(redact(file.content), file.mode) for path, file in copied.items()},
        tags=tags(source.repository),
        shallow=shallow_commits(source.repository),
        sandboxed=config.sandboxed,
        network=config.network,
        ports=config.ports,
        limits=limits,
    )


async def upload(workspace: Path, request: PackRequest | LfsRequest, send: Send) -> None:
    """Sends the requested data in chunks, or none if the workspace lacks it too."""
    root = workspace / request.folder
    if (root / ".git").exists():
        if isinstance(request, PackRequest):
            await _send_pack(Git(root), request, send)
        else:
            await _send_lfs_object(root, request.name, send)
    await send(b"")


async def _send_pack(git: Git, request: PackRequest, send: Send) -> None:
    present = await to_thread.run_sync(_present, git, (*request.wanted, *request.known))
    if not (wanted := [id for id in request.wanted if id in present]):
        return
    revisions = [*wanted, *(f"^{id}" for id in request.known if id in present)]
    argv = ["git", "-C", str(git.root), "pack-objects", *_PACK_OPTIONS, "--delta-base-offset"]
    async with await anyio.open_process(argv, env=git.environment) as packer:
        assert packer.stdin and packer.stdout and packer.stderr
        await packer.stdin.send("".join(f"{each}\n" for each in revisions).encode())
        await packer.stdin.aclose()
        async for chunk in packer.stdout:
            await send(chunk)
        errors = b"".join([chunk async for chunk in packer.stderr]).decode(errors="replace")
    if packer.returncode:
        raise CoaseError(f"git cannot pack {git.root} for a node. Run `git fsck`.\n{errors}")


def _present(git: Git, ids: Iterable[str]) -> set[str]:
    with contextlib.suppress(GitError):  # A submodule's `.git` may lead nowhere.
        listing = "".join(f"{id}\n" for id in ids).encode()
        return set(git("cat-file", "--batch-check=%(objectname)", input=listing).splitlines())
    return set()


async def _send_lfs_object(root: Path, name: str, send: Send) -> None:
    stored = await to_thread.run_sync(lambda: WorkspaceSource(root).lfs_path(name))
    if stored.is_file():
        async with await anyio.open_file(stored, "rb") as file:
            while chunk := await file.read(CHUNK_BYTES):
                await send(chunk)
