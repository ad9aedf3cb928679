"""What the daemon sends to nodes of the user's workspace."""

import contextlib
import dataclasses
import os
import secrets
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path

import anyio
from anyio import to_thread

from coase.checkouts.cluster.messages import CHUNK_BYTES, Charter, LfsWanted, PackWanted
from coase.checkouts.files.git_dir import shallow_commits, tags
from coase.checkouts.files.source import Lender
from coase.checkouts.jobs import PoolConfig, ResourceLimits
from coase.config.places import Places
from coase.git.porcelain import Git, GitError
from coase.records.errors import CoaseError

Send = Callable[[bytes], Awaitable[None]]

_NAME = "name-on-nodes"
# A partial clone would otherwise download its whole history first.
_PACK = ("pack-objects", "--quiet", "--stdout", "--revs", "--thin", "--missing=allow-promisor")


def node_cache_name(places: Places) -> str | None:
    """The folder in which nodes keep this workspace's things, if any ever has."""
    try:
        return f"cluster-{int((places.state / _NAME).read_text(), 16):016x}"
    except (FileNotFoundError, ValueError):
        return None


def draw_up(places: Places, terms: PoolConfig, limits: ResourceLimits | None) -> Charter:
    """No provider key is in it, even where the user has named one to be passed or copied."""
    # It is random, since two users of a cluster can have their workspaces at the same path.
    while not (name := node_cache_name(places)):
        places.state.mkdir(mode=0o700, exist_ok=True)
        (places.state / _NAME).write_text(secrets.token_hex(8))

    def keyless(content: bytes) -> bytes:
        for key in terms.secrets:
            content = content.replace(os.fsencode(key), b"[redacted]")
        return content

    lender = Lender(terms.workspace)
    passed = {each: terms.environ[each] for each in terms.passed if each in terms.environ}
    return Charter(
        workspace=name,
        variables={each: os.fsdecode(keyless(os.fsencode(text))) for each, text in passed.items()},
        globs=terms.copied,
        copied={
            path: dataclasses.replace(file, content=keyless(file.content))
            for path, file in lender.copied_files(terms.copied).items()
        },
        tags=tags(lender.repository),
        shallow=shallow_commits(lender.repository),
        sandboxed=terms.sandboxed,
        network=terms.network,
        ports=terms.ports,
        limits=limits,
    )


async def supply(workspace: Path, want: PackWanted | LfsWanted, send: Send) -> None:
    """What the workspace lacks too is answered with nothing."""
    root = workspace / want.folder
    if (root / ".git").exists():
        if isinstance(want, PackWanted):
            await _send_pack(Git(root), want, send)
        else:
            await _send_lfs_object(root, want.name, send)
    await send(b"")


async def _send_pack(git: Git, want: PackWanted, send: Send) -> None:
    present = await to_thread.run_sync(_present, git, (*want.wanted, *want.known))
    if not (wanted := [id for id in want.wanted if id in present]):
        return
    revisions = [*wanted, *(f"^{id}" for id in want.known if id in present)]
    argv = ["git", "-C", str(git.root), *_PACK, "--delta-base-offset"]
    async with await anyio.open_process(argv, env=git.environment) as packer:
        assert packer.stdin and packer.stdout and packer.stderr
        await packer.stdin.send("".join(f"{each}\n" for each in revisions).encode())
        await packer.stdin.aclose()
        async for chunk in packer.stdout:
            await send(chunk)
        complaint = b"".join([chunk async for chunk in packer.stderr]).decode(errors="replace")
    if packer.returncode:
        raise CoaseError(f"git cannot pack {git.root} for a node. Run `git fsck`.\n{complaint}")


def _present(git: Git, ids: Iterable[str]) -> set[str]:
    with contextlib.suppress(GitError):  # A submodule's `.git` may lead nowhere.
        listing = "".join(f"{id}\n" for id in ids).encode()
        return set(git("cat-file", "--batch-check=%(objectname)", input=listing).splitlines())
    return set()


async def _send_lfs_object(root: Path, name: str, send: Send) -> None:
    stored = await to_thread.run_sync(lambda: Lender(root).lfs_path(name))
    if stored.is_file():
        async with await anyio.open_file(stored, "rb") as file:
            while chunk := await file.read(CHUNK_BYTES):
                await send(chunk)
