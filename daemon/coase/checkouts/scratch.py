"""An agent's scratch folder, which lasts between its commands and is in no checkout."""

import contextlib
import errno
import itertools
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import anyio.to_thread

from coase.checkouts import disk
from coase.checkouts.jobs import Job
from coase.records.files import content_of

VARIABLE = "COASE_SCRATCH"


@dataclass(frozen=True, slots=True)
class ScratchFolder:
    path: Path
    seen_at: Path
    """Where commands find it."""

    def create(self) -> None:
        self.path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def is_wanted_by(self, job: Job) -> bool:
        """Whether it is in use, or the job's command or edits name it. Mounting it takes time."""
        files = (content_of(file) for file in job.edits.values())
        return (
            self.path.exists()
            or VARIABLE in job.command
            or any(VARIABLE.encode() in each for each in files)
        )

    def name_in(self, path: str) -> str | None:
        """The rest of a path that starts with the folder or its variable, or else None."""
        for prefix in (f"${VARIABLE}/", f"${{{VARIABLE}}}/", f"{self.seen_at}/"):
            if path.startswith(prefix):
                return path.removeprefix(prefix)
        return None

    def read(self, name: str, limit: int) -> bytes | None:
        """The last `limit` bytes of a file. None if it is missing, or is not a regular file."""
        with contextlib.suppress(OSError), self._parent_of(name) as (folder, last):
            opened = os.open(last, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                if stat.S_ISREG((found := os.fstat(opened)).st_mode):
                    size = min(found.st_size, limit)
                    return os.pread(opened, size, found.st_size - size)
            finally:
                os.close(opened)
        return None

    def write(self, name: str, content: bytes) -> None:
        """Replaces a file, or raises `OSError`."""
        self.create()
        with self._parent_of(name, create=True) as (folder, last):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(last, dir_fd=folder)
            with open(last, "xb", opener=partial(os.open, dir_fd=folder)) as file:
                file.write(content)

    @contextlib.contextmanager
    def _parent_of(self, name: str, *, create: bool = False) -> Iterator[tuple[int | None, str]]:
        """Opens a file's folder, and yields its descriptor and the file's own name.

        This runs outside the sandbox, in a folder that commands fill. So it follows no symlink.
        """
        *folders, last = parts = PurePosixPath(name).parts or ("..",)
        if name.startswith("/") or ".." in parts or not name.isprintable():
            raise OSError(errno.EINVAL, "It is not a file in that folder")
        with contextlib.ExitStack() as stack:
            opened = None
            for part in (str(self.path), *folders):
                if create:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(part, dir_fd=opened)
                opened = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_DIRECTORY, dir_fd=opened)
                stack.callback(os.close, opened)
            yield opened, last

    async def remove(self) -> None:
        if self.path.exists():
            await anyio.to_thread.run_sync(disk.remove, self.path)

    def create_log(self) -> str:
        """Creates an empty file with a new name, and returns that name."""
        for number in itertools.count(1):
            with contextlib.suppress(FileExistsError):
                (self.path / f"{number}.log").touch(exist_ok=False)
                break
        return f"{number}.log"
