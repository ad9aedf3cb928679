"""A node's copy of a workspace, which its checkouts share and fill on demand.

A pack is stored whole or not at all, and nothing is pruned. So any commit in the mirror has its
whole history there.
"""

import contextlib
import fcntl
import hashlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from coase.checkouts.cluster.messages import LfsRequest, NodeConfig, PackRequest
from coase.checkouts.files.source import WorkspaceSource
from coase.checkouts.processes.framing import receive, send
from coase.git.porcelain import Git, GitError
from coase.git.snapshot import CommitSnapshot
from coase.records.files import File

_REMEMBERED_COMMITS = 32
_MAX_PACKS = 40


class WorkspaceMirror(WorkspaceSource):
    def __init__(self, cache: Path, node_config: NodeConfig, folder: str = "") -> None:
        """`folder` names a submodule."""
        self._cache, self._node_config, self._folder = cache, node_config, folder
        # A clone that has been deepened has history behind commits that are here already.
        name = hashlib.sha256(os.fsencode(folder) + b"\0" + node_config.shallow).hexdigest()[:16]
        self._git = Git(cache / "mirrors" / name)
        self._git_dir = self._git.root / ".git"
        self._git.root.mkdir(parents=True, exist_ok=True)
        with self._locked():
            if not (self._git_dir / "received").exists():
                self._create()
            if not folder:
                self._update_tags()
        super().__init__(self._git.root)

    def snapshot(self, commit: str) -> CommitSnapshot:
        if not self.repository.resolve(commit):
            with self._locked():
                if not self.repository.resolve(commit) and self._fetch((commit,)):
                    latest = (*self._listed("received"), commit)[-_REMEMBERED_COMMITS:]
                    self._store(self._git_dir / "received", ["\n".join(latest).encode()])
        return super().snapshot(commit)

    def submodule(self, path: str) -> WorkspaceSource:
        return WorkspaceMirror(self._cache, self._node_config, f"{self._folder}{path}/")

    def lfs_path(self, name: str) -> Path:
        if not (stored := super().lfs_path(name)).exists():
            with self._locked():
                if not stored.exists():
                    self._store(stored, _download(LfsRequest(self._folder, name)))
        return stored

    def copied_files(self, globs: tuple[str, ...]) -> dict[str, File]:
        return dict(self._node_config.copied)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Locks the mirror, so that only one of the checkouts that lack an object requests it."""
        with (self._git.root / "lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _create(self) -> None:
        self._git("init", "--quiet", "--template=")
        if not self._folder:
            self._store(self._git_dir / "shallow", [self._node_config.shallow])
        (self._git_dir / "packed-refs").touch()
        (self._git_dir / "received").touch()

    def _update_tags(self) -> None:
        refs, tags = self._git_dir / "packed-refs", self._node_config.tags
        if not tags:
            refs.write_bytes(b"")
        elif refs.read_bytes() != tags:
            self._fetch(_ids(tags))
            self._store(refs, [tags])

    def _fetch(self, wanted: tuple[str, ...]) -> bool:
        known = (*self._listed("received"), *self._listed("packed-refs"))
        pack = self._git_dir / "incoming"
        if not self._store(pack, _download(PackRequest(self._folder, wanted, known))):
            return False
        with pack.open("rb") as stream:
            pack.unlink()
            argv = ["git", "-C", str(self._git.root), "index-pack", "--stdin", "--fix-thin"]
            indexed = subprocess.run(argv, stdin=stream, capture_output=True, check=False)
        if indexed.returncode:
            raise GitError(indexed.stderr.decode(errors="replace"))
        if len(list(self._git_dir.glob("objects/pack/*.pack"))) > _MAX_PACKS:
            self._git("repack", "-d", "-n", "--quiet", "--geometric=2")
        return True

    def _listed(self, name: str) -> tuple[str, ...]:
        return _ids((self._git_dir / name).read_bytes())

    def _store(self, path: Path, chunks: Iterable[bytes]) -> bool:
        """Writes a file atomically. Returns False, without writing, if there is no data."""
        with (partial := self._git_dir / "partial").open("wb") as file:
            size = sum(map(file.write, chunks))
        if size:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(path)
        return size > 0


def _download(request: PackRequest | LfsRequest) -> Iterator[bytes]:
    send(request)
    while chunk := receive(sys.stdin.fileno()):
        yield chunk


def _ids(listing: bytes) -> tuple[str, ...]:
    return tuple(line.split()[0].decode() for line in listing.splitlines())
