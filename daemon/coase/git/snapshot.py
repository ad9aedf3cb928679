"""Reads the files of a commit, and applies edits to its tree."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from coase.git.objects import ObjectKind, ObjectStore, object_id
from coase.git.trees import EMPTY, FOLDER, Tree, TreeChanges, TreeEntry, same_entry
from coase.records.files import SUBMODULE, Edits, File


@dataclass(frozen=True, slots=True)
class CommitSnapshot:
    """A commit's files, read on demand. Snapshots of nearby commits share their memory."""

    commit: str
    root: Tree = field(compare=False, repr=False)
    objects: ObjectStore = field(compare=False, repr=False)
    attributes_version: str = field(compare=False, repr=False)
    """A commit with the same `.gitattributes` files. Most snapshots of a run name the same one."""

    @property
    def tree(self) -> str:
        return self.root.id.hex()

    def entry(self, path: str) -> TreeEntry | None:
        """The file's mode and id, or None if there is no such file."""
        folders, name = _keys(path)
        tree = self._folder(folders)
        return tree.get(name) if tree else None

    def file(self, path: str) -> File | None:
        entry = self.entry(path)
        return self._file(entry) if entry else None

    def mode(self, path: str) -> int | None:
        """The mode of the file at `path`, if there is one. Reads no content."""
        entry = self.entry(path)
        return entry.mode if entry else None

    def size(self, path: str) -> int:
        """The file's size in bytes, or 0 for a submodule or a missing file. Reads no content."""
        entry = self.entry(path)
        return self.objects.size(entry.id) if entry and entry.mode != SUBMODULE else 0

    def has(self, path: str, file: File | None) -> bool:
        """Whether `path` holds exactly this file, or no file if it is None. Reads no content."""
        entry = self.entry(path)
        if entry is None or file is None:
            return entry is None and file is None
        return entry.mode == file.mode and entry.id == file_id(file)

    def agrees_with(self, other: "CommitSnapshot", path: str) -> bool:
        """Whether both commits have the same file, or no file, at `path`."""
        return same_entry(self.entry(path), other.entry(path))

    def paths(self, folder: str = "") -> Iterator[str]:
        """Every file, or every file below a folder, in git's order."""
        if not folder:
            return self._walk(self.root, "")
        tree = self._folder(_keys(folder + "/")[0])
        return self._walk(tree or EMPTY, folder + "/")

    def changed_since(self, other: "CommitSnapshot") -> list[str]:
        return sorted(path for path, _ in self._changes(self.root, other.root, ""))

    def edits_since(self, other: "CommitSnapshot") -> Edits:
        """The edits that turn `other` into this snapshot."""
        changes = dict(self._changes(self.root, other.root, ""))
        return {path: self._file(new) if new else None for path, new in sorted(changes.items())}

    def _folder(self, keys: tuple[bytes, ...]) -> Tree | None:
        tree = self.root
        for key in keys:
            if (entry := tree.get(key)) is None:
                return None
            tree = entry.loaded or entry.subtree(self.objects)
        return tree

    def _file(self, entry: TreeEntry) -> File:
        if entry.mode == SUBMODULE:
            return File(entry.id.hex().encode(), SUBMODULE)
        return File(self.objects.read(entry.id), entry.mode)

    def _walk(self, tree: Tree, prefix: str) -> Iterator[str]:
        for key, entry in tree.items():
            if entry.mode == FOLDER:
                yield from self._walk(entry.subtree(self.objects), prefix + _decode(key))
            else:
                yield prefix + _decode(key)

    def _changes(self, new: Tree, old: Tree, prefix: str) -> Iterator[tuple[str, TreeEntry | None]]:
        for key, ours, theirs in new.differences(old):
            if key.endswith(b"/"):
                below = [side.subtree(self.objects) if side else EMPTY for side in (ours, theirs)]
                yield from self._changes(below[0], below[1], prefix + _decode(key))
            else:
                yield prefix + _decode(key), ours


class TreeRewrite:
    """A tree with edits applied: its new root, and the objects that git needs to store it."""

    def __init__(self, objects: ObjectStore, root: Tree, edits: Edits) -> None:
        self._objects = objects
        self.blobs: dict[bytes, bytes] = {}
        self.trees: list[tuple[Tree, Tree, TreeChanges]] = []
        """Each new tree, with the one that it replaces and what was changed in that."""
        self.root = self._apply(root, {_encode(path): file for path, file in edits.items()})

    def _apply(self, tree: Tree, edits: dict[bytes, File | None]) -> Tree:
        changes: dict[bytes, TreeEntry | None] = {}
        below: dict[bytes, dict[bytes, File | None]] = {}
        for path, file in edits.items():
            name, slash, rest = path.partition(b"/")
            if slash:
                below.setdefault(name, {})[rest] = file
            else:
                changes[name] = self._file_entry(name, file) if file else None
        for name, inner in below.items():
            entry = tree.get(name + b"/")
            new = self._apply(entry.subtree(self._objects) if entry else EMPTY, inner)
            changes[name + b"/"] = TreeEntry.of(name, FOLDER, new.id, new) if new.pages else None
        result = tree.replaced(changes)
        for key, entry in changes.items():
            name = key.removesuffix(b"/")
            if entry and result.get(name + b"/" if key == name else name):
                raise ValueError(f"`{_decode(name)}` would be both a file and a folder")
        self.trees.append((result, tree, changes))
        return result

    def _file_entry(self, name: bytes, file: File) -> TreeEntry:
        id = file_id(file)
        if file.mode != SUBMODULE:
            self.blobs[id] = file.content
        return TreeEntry.of(name, file.mode, id)


def file_id(file: File) -> bytes:
    if file.mode == SUBMODULE:
        return bytes.fromhex(file.content.decode())
    return object_id(ObjectKind.BLOB, file.content)


@lru_cache(maxsize=1024)  # A landing looks its paths up many times.
def _keys(path: str) -> tuple[tuple[bytes, ...], bytes]:
    """The tree keys of the folders above a file, and the file's own key."""
    *folders, name = _encode(path).split(b"/")
    return tuple(each + b"/" for each in folders), name


def _encode(path: str) -> bytes:
    return path.encode(errors="surrogateescape")


def _decode(name: bytes) -> str:
    return name.decode(errors="surrogateescape")
