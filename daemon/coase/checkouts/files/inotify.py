"""Asks the kernel which paths a command touched, to avoid scanning every file."""

import ctypes
import os
import posixpath
import struct
import sys
from collections.abc import Iterator

# From inotify(7). Closing is watched too, since a write through `mmap` raises no other event.
_MODIFY, _ATTRIB, _CLOSE_WRITE, _MOVE, _CREATE, _DELETE = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200
_OVERFLOW, _UNWATCHED = 0x4000, 0x8000
_EVENT = struct.Struct("iIII")


class InotifyWatcher:
    """Calls inotify directly, because libraries deliver events late, from a thread.

    The kernel queues an event before the call that caused it returns, so none is missed.
    """

    def __init__(self, root: str) -> None:
        self._root = root
        self._libc = ctypes.CDLL(None)
        self._folders: dict[int, str] = {}
        self._queue = -1
        if sys.platform == "linux":
            self._queue = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)

    def add(self, folder: str) -> None:
        if self._queue < 0:
            return
        path = os.fsencode(f"{self._root}/{folder}")
        events = _MODIFY | _ATTRIB | _CLOSE_WRITE | _MOVE | _CREATE | _DELETE
        if (number := self._libc.inotify_add_watch(self._queue, path, events)) >= 0:
            self._folders[number] = folder
        else:  # The system's limit on watches is reached, so release ours.
            self.close()

    def close(self) -> None:
        if self._queue >= 0:
            os.close(self._queue)
            self._queue = -1

    __del__ = close

    def touched(self) -> set[str]:
        """Returns the paths touched since the last call, or the root, "", if that is unknown."""
        if self._queue < 0:
            return {""}
        paths = set()
        for number, event, name in self._events():
            if event & _OVERFLOW:
                paths.add("")
            elif event & _UNWATCHED:
                self._folders.pop(number, None)
            elif name and number in self._folders:
                paths.add(posixpath.join(self._folders[number], name))
        return paths

    def _events(self) -> Iterator[tuple[int, int, str]]:
        while True:
            try:
                data = os.read(self._queue, 1 << 16)
            except BlockingIOError:
                return
            end = 0
            while end < len(data):
                number, event, _, size = _EVENT.unpack_from(data, end)
                end += _EVENT.size + size
                yield number, event, os.fsdecode(data[end - size : end].rstrip(b"\0"))
