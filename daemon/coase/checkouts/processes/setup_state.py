"""Decides whether a checkout's environment matches a draft, or setup has to run again."""

import functools
import hashlib
import json
import os
import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from coase.checkouts import disk
from coase.checkouts.ecosystems.detection import detect
from coase.checkouts.ecosystems.registry import ECOSYSTEMS, is_lock_file, is_manifest
from coase.checkouts.slots import CheckoutSlot
from coase.records.files import Edits, content_of
from coase.trunk.draft import Draft

_ENVIRONMENT_PATHS = [path for each in ECOSYSTEMS for path in each.environment_paths]
_SETTINGS = {name for each in ECOSYSTEMS for name in each.settings_files}
_LAYOUT = re.compile("|".join(pattern for each in ECOSYSTEMS for pattern in each.layout_files))
_IMPLICIT_INPUTS = [pair for each in ECOSYSTEMS for pair in each.implicit_inputs.items()]


class SetupState:
    """Identifies a setup by a key: a digest of its command and of the files it depends on."""

    def __init__(self, slot: CheckoutSlot) -> None:
        self._slot = slot
        self._record = slot.folder / "setup.json"
        self._inputs = _Inputs()
        try:
            keys, self._environments, number = json.loads(self._record.read_bytes())
            # Setup may have used `COASE_SLOT`, and on a node a folder's number can change.
            self._keys: list[str] = keys if number == slot.number else []
        except (OSError, ValueError):  # Setup has not run here, or was interrupted.
            self._keys, self._environments = [], None

    def update_inputs(self, draft: Draft, changed: Iterable[str]) -> None:
        self._inputs = self._inputs.updated(draft, changed)

    def command(self, configured: str | None) -> str:
        return self._inputs.detected if configured is None else configured

    def is_current(self, draft: Draft, command: str) -> bool:
        intact = all(map(self._exists, self._environments or ()))
        return intact and self._inputs.key(draft, command) in self._keys

    def invalidate(self) -> None:
        self._record.unlink(missing_ok=True)
        self._keys = []

    def begin(self, command: str) -> None:
        """Keeps the environment for an update in place, unless it may be partial or is unwanted."""
        self.invalidate()
        if self._environments is None or not command:
            for path in _ENVIRONMENT_PATHS:
                disk.remove(self._slot.tree / path.partition("/")[0])
        self._environments = None

    def finish(self, draft: Draft, command: str, output: Edits) -> None:
        """Records the setup, also for the draft with setup's output, which must not rerun it."""
        after = Draft(draft.base, {**draft.edits, **output})
        key_after = self._inputs.updated(after, output).key(after, command)
        self._keys = [self._inputs.key(draft, command), key_after]
        self._environments = list(filter(self._exists, _ENVIRONMENT_PATHS))
        # Setup's output is kept only in memory, so the next daemon can rely only on the key.
        persistent = [key_after] if all(map(is_lock_file, output)) else []
        self._record.write_text(json.dumps([persistent, self._environments, self._slot.number]))

    def _exists(self, name: str) -> bool:
        return os.access(self._slot.tree / name, os.F_OK)


@dataclass(frozen=True)
class _Inputs:
    """The files of a draft that any setup may depend on."""

    paths: frozenset[str] = frozenset()
    compiled: tuple[str, ...] = ()
    """The suffixes of the sources that setup compiles, which are then inputs too."""
    digest: str = ""
    detected: str = ""

    def updated(self, draft: Draft, changed: Iterable[str]) -> "_Inputs":
        touched = {path for path in changed if _is_input(path, self.compiled)}
        if not touched:
            return self
        read = functools.partial(_content, draft)
        compiled = tuple(suffix for each in ECOSYSTEMS for suffix in each.compiled_suffixes(read))
        known = self.paths | touched if compiled == self.compiled else draft.paths()
        paths = frozenset(path for path in known if _is_input(path, compiled) and draft.mode(path))
        return _Inputs(paths, compiled, _digest(draft, paths), detect(paths, read).setup or "")

    def key(self, draft: Draft, command: str) -> str:
        """Files that the command names are inputs too."""
        if not command:
            return ""
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
        named = words | {file for program, file in _IMPLICIT_INPUTS if program in words}
        parts = ascii((command, self.digest, _digest(draft, named)))
        return hashlib.sha256(parts.encode()).hexdigest()


def _is_input(path: str, compiled: tuple[str, ...]) -> bool:
    return (
        is_manifest(path)
        or is_lock_file(path)
        or posixpath.basename(path) in _SETTINGS
        or _LAYOUT.fullmatch(path) is not None
        or path.endswith(compiled)
    )


def _digest(draft: Draft, paths: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for path in (present := sorted(filter(draft.mode, paths))):
        content = b"" if _LAYOUT.fullmatch(path) else _content(draft, path)
        digest.update(ascii((path, len(content))).encode() + content)
    return digest.hexdigest() if present else ""


def _content(draft: Draft, path: str) -> bytes:
    return content_of(draft.file(path))
