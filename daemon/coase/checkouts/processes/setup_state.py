"""Whether a checkout's environment suits a draft, or setup has to run again."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from coase.checkouts import disk
from coase.checkouts.ecosystems.detection import detect
from coase.checkouts.ecosystems.registry import is_lock_file, is_manifest
from coase.checkouts.jobs import CheckoutSlot
from coase.records.files import Edits
from coase.trunk.draft import Draft

_ENVIRONMENTS = (".venv", "node_modules")
_SIGNS_OF_LIFE = (*_ENVIRONMENTS, ".venv/bin/python")  # `git clean`, or an upgrade, ends them.
_SETTINGS = (".gitignore", ".npmrc", ".python-version", ".yarnrc.yml", "uv.toml")
_COMPILING_BUILD = re.compile(rb"ext[-_]modules|maturin|mesonpy|scikit.build|setuptools.rust")
_COMPILED = (".c", ".h", ".cc", ".cpp", ".hpp", ".pyx", ".pxd", ".rs")
# An editable install lists the packages that there were when it was made.
_TOP_PACKAGE = re.compile(r"(?!tests?/)(src/)?[^/]+/__init__\.py|src/[^/]+\.py")


class Setups:
    """A setup is known by its key: a digest of its command and of the files that it depends on."""

    def __init__(self, slot: CheckoutSlot) -> None:
        self._tree = slot.tree
        self._record = slot.folder / "setup.json"
        self._number = slot.number
        self._inputs = _Inputs()
        try:
            keys, self._environments, number = json.loads(self._record.read_bytes())
            # Setup may have gone by `COASE_SLOT`, and on a node a folder's number can change.
            self._keys: list[str] = keys if number == slot.number else []
        except (OSError, ValueError):  # None has run here, or one was cut short.
            self._keys, self._environments = [], None

    def notice(self, draft: Draft, changed: Iterable[str]) -> None:
        self._inputs = self._inputs.updated(draft, changed)

    def command(self, configured: str | None) -> str:
        return self._inputs.detected if configured is None else configured

    def is_done(self, draft: Draft, command: str) -> bool:
        intact = all(map(self._exists, self._environments or ()))
        return intact and self._inputs.key(draft, command) in self._keys

    def forget(self) -> None:
        self._record.unlink(missing_ok=True)
        self._keys = []

    def begin(self, command: str) -> None:
        """An environment is updated in place, unless it may be half made or is no longer wanted."""
        self.forget()
        if self._environments is None or not command:
            for name in _ENVIRONMENTS:
                disk.remove(self._tree / name)
        self._environments = None

    def finish(self, draft: Draft, command: str, made: Edits) -> None:
        """The draft will be back with what setup made in it, and must not need setup for that."""
        after = Draft(draft.base, {**draft.edits, **made})
        key_after = self._inputs.updated(after, made).key(after, command)
        self._keys = [self._inputs.key(draft, command), key_after]
        self._environments = list(filter(self._exists, _SIGNS_OF_LIFE))
        # What setup made is held in memory. The next daemon has only what the key vouches for.
        lasting = [key_after] if all(map(is_lock_file, made)) else []
        self._record.write_text(json.dumps([lasting, self._environments, self._number]))

    def _exists(self, name: str) -> bool:
        return os.access(self._tree / name, os.F_OK)


@dataclass(frozen=True)
class _Inputs:
    """The files of a draft that any setup may depend on."""

    paths: frozenset[str] = frozenset()
    compiles: bool = False
    """Installing this Python project compiles code, so that code is an input too."""
    digest: str = ""
    detected: str = ""

    def updated(self, draft: Draft, changed: Iterable[str]) -> "_Inputs":
        touched = {path for path in changed if _is_input(path, self.compiles)}
        if not touched:
            return self
        build = _content(draft, "pyproject.toml") + _content(draft, "setup.py")
        compiles = bool(_COMPILING_BUILD.search(build))
        known = self.paths | touched if compiles == self.compiles else draft.paths()
        paths = frozenset(path for path in known if _is_input(path, compiles) and draft.mode(path))
        project = detect(paths, lambda path: _content(draft, path))
        return _Inputs(paths, compiles, _digest(draft, paths), project.setup or "")

    def key(self, draft: Draft, command: str) -> str:
        """The files that the command names count as well."""
        if not command:
            return ""
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
        named = words | ({"Makefile"} if "make" in words else set())
        parts = ascii((command, self.digest, _digest(draft, named)))
        return hashlib.sha256(parts.encode()).hexdigest()


def _is_input(path: str, compiles: bool) -> bool:
    return (
        is_manifest(path)
        or is_lock_file(path)
        or posixpath.basename(path) in _SETTINGS
        or _TOP_PACKAGE.fullmatch(path) is not None
        or (compiles and path.endswith(_COMPILED))
    )


def _digest(draft: Draft, paths: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for path in (present := sorted(filter(draft.mode, paths))):
        content = b"" if _TOP_PACKAGE.fullmatch(path) else _content(draft, path)
        digest.update(ascii((path, len(content))).encode() + content)
    return digest.hexdigest() if present else ""


def _content(draft: Draft, path: str) -> bytes:
    file = draft.file(path)
    return file.content if file else b""
