"""Lists and reads a workspace's files on disk, without running git or any other program."""

import os
import re
import stat
from collections.abc import Collection, Iterator
from pathlib import Path

from coase.config.places import user_config_folder
from coase.design.adr import FOLDER_SETTINGS
from coase.records.paths import matches
from coase.records.text import decode
from coase.workspace.exclusions import MAX_FILE_BYTES, VENDORED_FOLDERS, is_vendored_or_generated
from coase.workspace.ignores import IgnoreRules, linguist_patterns
from coase.workspace.index import CheckIndex
from coase.workspace.roots import CheckOptions

IGNORE_FILES = (".gitignore", ".ignore", ".gitattributes")
SKIPPED_FOLDERS = VENDORED_FOLDERS | {".git", ".hg", ".svn", ".jj"}

_DECISION_SUFFIXES = (".md", ".MD", *FOLDER_SETTINGS)
_FIRST_READ = 64 * 1024
_EXCLUDES_FILE = re.compile(r'^\s*excludesfile\s*=\s*"?([^"\n]*[^"\s])', re.IGNORECASE)


class FileScanner:
    """Lists and reads files by their paths from the root.

    Ignore files are read only once, so create a new scanner when one changes.
    """

    def __init__(self, root: Path, options: CheckOptions) -> None:
        self.root = root
        self.skip_reasons: dict[str, str] = {}
        """The reason for each text file or folder that should have been read but was not."""
        self._options = options
        self._prefix = os.path.join(root, "")  # noqa: PTH118 Strings: pathlib doubles a scan's time.
        self._is_repository = (root / ".git").exists()
        self._ignores: dict[str, IgnoreRules] = {}

    def index(self, only: Collection[str] | None = None) -> CheckIndex:
        """Indexes every file, or the decisions and `only` these paths, even if ignored."""
        index = CheckIndex(self._options)
        for path in self.paths():
            if only is None or path.endswith(_DECISION_SUFFIXES):
                index.update(path, self.read(path))
        for chosen in only or ():
            for path in self._walk(f"{chosen}/") if (self.root / chosen).is_dir() else [chosen]:
                index.update(path, self.read(path))
        return index

    def paths(self, at: str = "") -> Iterator[str]:
        """Yields the file at a path, or the files below it, unless they are ignored."""
        if not at:
            yield from self._walk("")
            return
        try:
            mode = os.lstat(self._prefix + at).st_mode
        except OSError:
            return
        if stat.S_ISDIR(mode) and self._is_reachable(f"{at}/"):
            yield from self._walk(f"{at}/")
        elif stat.S_ISREG(mode) and self._is_reachable(at):
            yield at

    def read(self, path: str) -> bytes | None:
        """Returns a file's content, or None if it is missing, too large or unreadable."""
        try:
            descriptor = os.open(self._prefix + path, os.O_RDONLY | os.O_NONBLOCK)
            try:
                content = os.read(descriptor, _FIRST_READ)
                is_whole = len(content) < _FIRST_READ
                return content if is_whole else self._read_rest(path, descriptor, content)
            finally:
                os.close(descriptor)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            self.skip_reasons[path] = error.strerror or "it cannot be read"
            return None

    def _read_rest(self, path: str, descriptor: int, head: bytes) -> bytes | None:
        size = os.fstat(descriptor).st_size
        if size <= MAX_FILE_BYTES:
            return head + os.read(descriptor, size)
        if decode(head) and not is_vendored_or_generated(path):
            self.skip_reasons[path] = f"it is over the limit of {MAX_FILE_BYTES >> 20} MiB"
        return None

    def _walk(self, start: str) -> Iterator[str]:
        pending = [start]
        exclude = self._options.exclude
        while pending:
            folder = pending.pop()
            entries = self._entries(folder)
            if folder != start and self._is_another_project(entries):
                continue
            is_ignored = self._ignores_in(folder, entries).is_ignored
            for name, entry in entries.items():
                path = folder + name
                if exclude and matches(path, exclude):
                    continue
                if entry.is_file(follow_symlinks=False):
                    if not is_ignored(path, name):
                        yield path
                    continue
                should_enter = entry.is_dir(follow_symlinks=False) and name not in SKIPPED_FOLDERS
                if should_enter and not is_ignored(f"{path}/", f"{name}/"):
                    pending.append(f"{path}/")

    def _entries(self, folder: str) -> dict[str, os.DirEntry[str]]:
        try:
            with os.scandir(self._prefix + folder) as entries:
                return {entry.name: entry for entry in entries}
        except OSError as error:
            self.skip_reasons[folder] = error.strerror or "it cannot be read"
            return {}

    def _is_another_project(self, names: Collection[str]) -> bool:
        """Whether a folder with these entries is a submodule or a Python environment."""
        return "pyvenv.cfg" in names or (".git" in names and self._is_repository)

    def _is_reachable(self, path: str) -> bool:
        """Whether a walk from the root would reach the path."""
        folder = ""
        for name in re.findall("[^/]+/?", path):
            if self._ignores_in(folder).is_ignored(folder + name, name):
                return False
            folder += name
            if name.endswith("/"):
                at = self._prefix + folder
                found_names = [n for n in (".git", "pyvenv.cfg") if os.path.lexists(at + n)]
                if name[:-1] in SKIPPED_FOLDERS or self._is_another_project(found_names):
                    return False
        return not matches(path, self._options.exclude)

    def _ignores_in(self, folder: str, names: Collection[str] = IGNORE_FILES) -> IgnoreRules:
        if folder not in self._ignores:
            parent = folder[: folder.rfind("/", 0, -1) + 1]
            inherited = self._ignores_in(parent) if folder else None
            patterns = [] if folder else self._user_patterns()
            for name in IGNORE_FILES:
                if name in names:
                    lines = _lines_of(self.root / folder / name)
                    patterns += linguist_patterns(lines) if name == ".gitattributes" else lines
            unchanged = inherited if not patterns else None
            self._ignores[folder] = unchanged or IgnoreRules(patterns, folder, inherited)
        return self._ignores[folder]

    def _user_patterns(self) -> list[str]:
        """Returns the user's global git ignore patterns, and this clone's own."""
        if not self._is_repository:
            return []
        git_folder = user_config_folder().with_name("git")
        global_file = git_folder / "ignore"
        for config in (git_folder / "config", Path.home() / ".gitconfig"):
            for found in filter(None, map(_EXCLUDES_FILE.match, _lines_of(config))):
                # Unlike pathlib's, this does not raise for `~nobody`.
                global_file = Path(os.path.expanduser(found[1]))  # noqa: PTH111
        return _lines_of(global_file) + _lines_of(self.root / ".git/info/exclude")


def _lines_of(file: Path) -> list[str]:
    try:
        text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
    except OSError:
        return []
    return text.splitlines()
