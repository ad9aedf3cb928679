"""Converts files between a work tree's form and the form that git stores, as `.gitattributes` asks.

Git does the converting, in a scratch folder that holds only the attribute files. So a filter comes
from the user's own configuration, and it finds no script there that an agent could have written.
"""

import os
import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from coase.git.config import GitConfig
from coase.git.porcelain import Git, nul_terminated
from coase.records.files import EXECUTABLE, REGULAR, File
from coase.records.paths import folders_above

ATTRIBUTES_FILE = ".gitattributes"

_NAMES = ("text", "crlf", "eol", "ident", "working-tree-encoding", "filter")
# Rules without these words cannot ask for the conversion, and git need not be started.
_CONVERTS_CONTENT = re.compile(rb"filter|ident|encoding")
_CONVERTS_ON_CHECKOUT = re.compile(rb"crlf|ident|encoding")
_FILTER_SECONDS = 120
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\r?\noid sha256:([0-9a-f]{64})\r?\n")


class Conversion(NamedTuple):
    """The attributes of one path that can change its bytes. Each is empty if unspecified."""

    text: str = ""
    eol: str = ""
    ident: bool = False
    encoding: str = ""
    filter: str = ""

    @property
    def changes_content(self) -> bool:
        """Whether it changes more than line endings."""
        return bool(self.ident or self.encoding or self.filter)


class Attributes:
    """The attributes of one set of files, which `read` returns by path. Methods block."""

    def __init__(self, config: GitConfig, read: Callable[[str], File | None]) -> None:
        self._config = config
        self._read = read
        self._rules = {"": config.attributes() + self._rules_of(ATTRIBUTES_FILE)}

    def may_convert(self, path: str, content: bytes) -> bool:
        """A quick test, which rules out most files, for whether `clean` could change this one."""
        return b"\r\n" in content or bool(_CONVERTS_CONTENT.search(self._rules_for(path)))

    def of(self, paths: Collection[str]) -> dict[str, Conversion]:
        if not paths:
            return {}
        with self._scratch_tree(paths) as git:
            found = git.output("check-attr", "-z", "--stdin", *_NAMES, input=nul_terminated(paths))
        values = iter(os.fsdecode(found).split("\0")[2::3])
        return {path: self._conversion(*(next(values) for _ in _NAMES)) for path in paths}

    def clean(self, path: str, content: bytes, conversion: Conversion) -> bytes:
        """What `git add` would store. Raises `GitError` if the conversion fails."""
        commands = self._config.filter_commands(conversion.filter)
        # Unless a filter is required, git stores the file unfiltered when the filter fails.
        required = {f"filter.{conversion.filter}.required": "true"} if commands - {"smudge"} else {}
        with self._scratch_tree([path], required) as git:
            arguments = ("hash-object", "-w", "--stdin", f"--path={path}")
            blob = git.output(*arguments, input=content, timeout=_FILTER_SECONDS)
            return git.output("cat-file", "blob", blob.decode().strip())

    def smudge(self, path: str, content: bytes) -> bytes:
        """What `git checkout` would write, with the path's filter too. Raises `GitError`."""
        return self._check_out({path: File(content)})[path].content

    def checked_out(self, paths: Iterable[str]) -> dict[str, File]:
        """Those of the files that `eol`, `ident` or an encoding changes in a work tree.

        A filtered file stays as it is stored: smudging it could decrypt it, or download it.
        """
        likely = [path for path in paths if _CONVERTS_ON_CHECKOUT.search(self._rules_for(path))]
        files = {
            path: file
            for path, each in self.of(likely).items()
            if not each.filter and (each.changes_content or each.eol == "crlf")
            if (file := self._read(path)) and is_plain(file)
        }
        return self._check_out(files) if files else {}

    def _check_out(self, files: Mapping[str, File]) -> dict[str, File]:
        with self._scratch_tree(files) as git:
            for number, file in enumerate(files.values()):
                (git.root.parent / str(number)).write_bytes(file.content)
            inputs = "".join(f"../{number}\n" for number in range(len(files))).encode()
            blobs = git("hash-object", "-w", "--no-filters", "--stdin-paths", input=inputs).split()
            entries = (f"100644 {blob}\t{path}" for blob, path in zip(blobs, files, strict=True))
            git("update-index", "-z", "--index-info", input=nul_terminated(entries))
            found = git.output("checkout-index", "--all", "--temp", "-z", timeout=_FILTER_SECONDS)
            written = (each.split("\t", 1) for each in os.fsdecode(found).split("\0")[:-1])
            return {
                path: File((git.root / name).read_bytes(), files[path].mode)
                for name, path in written
            }

    def _conversion(self, *values: str) -> Conversion:
        text, crlf, eol, ident, *named = ("" if each == "unspecified" else each for each in values)
        encoding, filter = ("" if each in ("set", "unset") else each for each in named)
        implied = "set" if eol else "auto" if self._config.normalizes_line_endings else ""
        text = text or crlf or implied
        return Conversion("" if text == "unset" else text, eol, ident == "set", encoding, filter)

    @contextmanager
    def _scratch_tree(
        self, paths: Iterable[str], settings: Mapping[str, str] | None = None
    ) -> Iterator[Git]:
        """Git, with the user's configuration and keys, but a work tree and objects of its own."""
        with tempfile.TemporaryDirectory(prefix="coase-") as scratch:
            tree, objects = Path(scratch, "tree"), Path(scratch, "objects")
            tree.mkdir()
            objects.mkdir()
            for name in {name for path in paths for name in attribute_files(path)}:
                if ".." not in name.split("/") and (rules := self._rules_of(name)):
                    (tree / name).parent.mkdir(parents=True, exist_ok=True)
                    (tree / name).write_bytes(rules)
            variables = {
                "GIT_DIR": self._config.git_dir,
                "GIT_WORK_TREE": str(tree),
                "GIT_INDEX_FILE": f"{scratch}/index",
                "GIT_OBJECT_DIRECTORY": str(objects),
            }
            # CRLF in every text file is one user's preference, which no check should depend on.
            autocrlf = "input" if self._config.normalizes_line_endings else "false"
            fixed = {"core.autocrlf": autocrlf, "core.eol": "lf", "core.fsmonitor": "false"}
            yield Git(tree, variables, settings={**fixed, **(settings or {})})

    def _rules_for(self, path: str) -> bytes:
        """The text of every rule that could apply to the path."""
        folder = path.rpartition("/")[0]
        if folder not in self._rules:
            own = self._rules_of(f"{folder}/{ATTRIBUTES_FILE}")
            self._rules[folder] = self._rules_for(folder) + own
        return self._rules[folder]

    def _rules_of(self, path: str) -> bytes:
        file = self._read(path)
        return file.content if file and is_plain(file) else b""


def attribute_files(path: str) -> list[str]:
    """The places where a file could give this path its attributes."""
    return [ATTRIBUTES_FILE, *(f"{folder}/{ATTRIBUTES_FILE}" for folder in folders_above(path))]


def is_attribute_file(path: str) -> bool:
    return path.endswith(ATTRIBUTES_FILE) and path.rpartition("/")[2] == ATTRIBUTES_FILE


def is_plain(file: File) -> bool:
    """Git neither converts a symbolic link or a submodule, nor reads rules from one."""
    return file.mode in (REGULAR, EXECUTABLE)


def lfs_object_name(file: File | None) -> str | None:
    """The name of the object that the file stands for, if it is a Git LFS pointer."""
    pointer = file and _LFS_POINTER.match(file.content)
    return pointer[1].decode() if pointer else None
