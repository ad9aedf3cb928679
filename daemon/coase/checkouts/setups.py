"""Whether a checkout's environment suits a draft, or setup has to run again."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterable

from coase.checkouts import disk
from coase.checkouts.jobs import Slot
from coase.checkouts.manifests import is_manifest
from coase.checkouts.project import detect, is_lock_file
from coase.records.files import Edits
from coase.trunk.draft import Draft

_ENVIRONMENTS = (".venv", "node_modules")
_SETTINGS = (".gitignore", ".npmrc", ".python-version", ".yarnrc.yml", "uv.toml")
# An editable install lists the packages that there were when it was made.
_TOP_PACKAGE = re.compile(r"(?!tests?/)(src/)?[^/]+/__init__\.py|src/[^/]+\.py")


class Setups:
    """A setup is known by its key: a digest of its command and of the files that it depends on."""

    def __init__(self, slot: Slot) -> None:
        self._tree = slot.tree
        self._record = slot.folder / "setup.json"
        self._inputs: set[str] = set()
        self._digest = hashlib.sha256().hexdigest()
        self._detected: str | None = None
        try:
            self._keys, self._environments = json.loads(self._record.read_bytes())
        except (OSError, ValueError):  # None has run here, or one was cut short.
            self._keys, self._environments = [], None

    def notice(self, draft: Draft, changed: Iterable[str]) -> None:
        if inputs := set(filter(_is_input, changed)):
            self._inputs = {path for path in self._inputs | inputs if draft.mode(path)}
            self._digest = _digest(draft, self._inputs)
            self._detected = detect(self._inputs, lambda path: _content(draft, path)).setup

    def command(self, configured: str | None) -> str:
        return (self._detected or "") if configured is None else configured

    def is_done(self, draft: Draft, command: str) -> bool:
        intact = all(disk.status(self._tree / name) for name in self._environments or ())
        return intact and self._key(draft, command, self._digest) in self._keys

    def begin(self, command: str) -> None:
        """An environment is updated in place, unless it may be half made or is no longer wanted."""
        self._record.unlink(missing_ok=True)
        if self._environments is None or not command:
            for name in _ENVIRONMENTS:
                disk.remove(self._tree / name)
        self._keys, self._environments = [], None

    def finish(self, draft: Draft, command: str, made: Edits) -> None:
        """The draft will be back with what setup made in it, and must not need setup for that."""
        after = Draft(draft.base, {**draft.edits, **made})
        inputs = {path for path in self._inputs | set(filter(_is_input, made)) if after.mode(path)}
        key_after = self._key(after, command, _digest(after, inputs))
        self._keys = [self._key(draft, command, self._digest), key_after]
        self._environments = [name for name in _ENVIRONMENTS if disk.status(self._tree / name)]
        # What setup made is held in memory. The next daemon has only what the key vouches for.
        lasting = [key_after] if all(map(_is_input, made)) else []
        self._record.write_text(json.dumps([lasting, self._environments]))

    def _key(self, draft: Draft, command: str, inputs: str) -> str:
        if not command:
            return ""
        words = {word.removeprefix("./") for word in re.findall(r"[\w./-]+", command)}
        scripts = words | ({"Makefile"} if "make" in words else set())
        return hashlib.sha256(
            ascii((command, inputs, _digest(draft, scripts))).encode()
        ).hexdigest()


def _is_input(path: str) -> bool:
    is_setting = posixpath.basename(path) in _SETTINGS
    return (
        is_setting or is_manifest(path) or is_lock_file(path) or bool(_TOP_PACKAGE.fullmatch(path))
    )


def _digest(draft: Draft, paths: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for path in sorted(filter(draft.mode, paths)):
        content = b"" if _TOP_PACKAGE.fullmatch(path) else _content(draft, path)
        digest.update(ascii((path, len(content))).encode() + content)
    return digest.hexdigest()


def _content(draft: Draft, path: str) -> bytes:
    file = draft.file(path)
    return file.content if file else b""
