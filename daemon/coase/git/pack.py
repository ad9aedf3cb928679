"""Encodes git's pack and pack index formats (version 2 of each), as in `gitformat-pack`."""

import hashlib
import struct
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import BinaryIO

from isal import isal_zlib

from coase.git.objects import ObjectKind
from coase.git.trees import Tree, TreeChanges

_HEADER = struct.Struct(">4sII")
_INDEX_HEADER = b"\xfftOc\0\0\0\2"
_FAN_OUT = struct.Struct(">256I")
_STORED_BLOCK_HEADER = struct.Struct("<3sHH")
_COPY_INSTRUCTION = struct.Struct("<BII")  # The last byte is dropped: a length has three.
_OFFSET_DELTA = 6
_LARGE_OFFSET = 1 << 31
_MAX_DEPTH = 50  # Git's own limit on a chain of deltas.
_MAX_BLOCK = 0xFFFF
_MAX_COPY = 0xFFFFFF
_MAX_INSERT = 0x7F
_PAGE_IDS = 2048


@dataclass(slots=True)
class _PackEntry:
    offset: int
    checksum: int
    depth: int


class PackBuilder:
    """Assembles a pack in memory."""

    def __init__(self) -> None:
        self._records: list[bytes] = []
        self._stored: dict[bytes, _PackEntry] = {}
        self.size = _HEADER.size

    def __len__(self) -> int:
        return len(self._stored)

    def add(self, kind: ObjectKind, id: bytes, data: bytes) -> None:
        if id not in self._stored:
            # ISA-L's lowest level takes a fifth of the time of zlib's, for a seventh more bytes.
            stream = isal_zlib.compress(data, 0) if kind is ObjectKind.BLOB else _uncompressed(data)
            self._append(id, _record_header(kind, len(data)) + stream, 0)

    def add_tree(self, tree: Tree, previous: Tree, changes: TreeChanges) -> None:
        """Add a tree. A large one is stored as a delta, if `previous` is in this pack too."""
        base = self._stored.get(previous.id)
        is_large = len(tree.pages) > 1 and len(previous.pages) > 1
        if base is None or base.depth >= _MAX_DEPTH or not is_large:
            self.add(ObjectKind.TREE, tree.id, tree.data())
        elif tree.id not in self._stored:
            delta = _delta(previous, tree, changes)
            distance = _offset_varint(self.size - base.offset)
            header = _record_header(_OFFSET_DELTA, len(delta)) + distance
            self._append(tree.id, header + _uncompressed(delta), base.depth + 1)

    def encode(self) -> tuple[str, bytes, bytes]:
        """The pack's name, its content and its index."""
        pack = _with_checksum(b"".join([_HEADER.pack(b"PACK", 2, len(self)), *self._records]))
        return f"pack-{pack[-20:].hex()}", pack, _with_checksum(self._index() + pack[-20:])

    def _append(self, id: bytes, record: bytes, depth: int) -> None:
        self._stored[id] = _PackEntry(self.size, isal_zlib.crc32(record), depth)
        self._records.append(record)
        self.size += len(record)

    def _index(self) -> bytes:
        ids = sorted(self._stored)
        stored = [self._stored[id] for id in ids]
        fan_out = [bisect_left(ids, bytes([first])) for first in range(1, 256)]
        offsets: list[int] = []
        large: list[int] = []
        for each in stored:
            if each.offset < _LARGE_OFFSET:
                offsets.append(each.offset)
            else:
                offsets.append(_LARGE_OFFSET | len(large))
                large.append(each.offset)
        checksums = [each.checksum for each in stored]
        tables = struct.pack(f">{2 * len(ids)}I{len(large)}Q", *checksums, *offsets, *large)
        return b"".join([_INDEX_HEADER, _FAN_OUT.pack(*fan_out, len(ids)), *ids, tables])


def read_index_ids(index: BinaryIO) -> Iterator[bytes]:
    """Yield the ids in a pack index as lines of hexadecimal, many lines at a time."""
    header = index.read(len(_INDEX_HEADER) + _FAN_OUT.size)
    count = _FAN_OUT.unpack_from(header, len(_INDEX_HEADER))[-1]
    for done in range(0, count, _PAGE_IDS):
        yield index.read(20 * min(count - done, _PAGE_IDS)).hex("\n", 20).encode() + b"\n"


def _with_checksum(data: bytes) -> bytes:
    return data + hashlib.sha1(data, usedforsecurity=False).digest()


def _uncompressed(data: bytes) -> bytes:
    """A zlib stream for a tree or a commit, which is mostly ids and would not shrink."""
    if len(data) > _MAX_BLOCK:
        return zlib.compress(data, zlib.Z_NO_COMPRESSION)
    # Setting up zlib clears 128 kB, which costs more than all the rest.
    header = _STORED_BLOCK_HEADER.pack(b"\x78\1\1", len(data), len(data) ^ _MAX_BLOCK)
    return b"".join([header, data, isal_zlib.adler32(data).to_bytes(4)])


@lru_cache(maxsize=4096)
def _record_header(kind: int, size: int) -> bytes:
    first = kind << 4 | size & 0xF
    return bytes([first | 0x80]) + _varint(size >> 4) if size > 0xF else bytes([first])


@lru_cache(maxsize=4096)
def _varint(value: int) -> bytes:
    """Encode a size: seven bits to a byte, least significant first."""
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _offset_varint(value: int) -> bytes:
    """Encode a delta's distance from its base: seven bits to a byte, most significant first, with
    one subtracted from each byte but the last.
    """
    encoded = [value & 0x7F]
    while value := value >> 7:
        value -= 1
        encoded.append(value & 0x7F | 0x80)
    return bytes(reversed(encoded))


def _delta(old: Tree, new: Tree, changes: TreeChanges) -> bytes:
    """Encode a delta that inserts the changed records and copies everything between them."""
    instructions, done = [_varint(old.size), _varint(new.size)], 0
    for key in sorted(changes):
        start, before, after = old.offset_of(key), old.get(key), changes[key]
        instructions += _copy(done, start), _insert(after.record if after else b"")
        done = start + len(before.record) if before else start
    return b"".join([*instructions, _copy(done, old.size)])


def _copy(start: int, end: int) -> bytes:
    if end - start > _MAX_COPY:
        return _copy(start, start + _MAX_COPY) + _copy(start + _MAX_COPY, end)
    return _COPY_INSTRUCTION.pack(0xFF, start, end - start)[:-1] if end > start else b""


def _insert(data: bytes) -> bytes:
    if len(data) > _MAX_INSERT:
        return _insert(data[:_MAX_INSERT]) + _insert(data[_MAX_INSERT:])
    return b"%c%b" % (len(data), data) if data else b""
