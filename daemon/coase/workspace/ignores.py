"""Matches .gitignore patterns one folder at a time, as git does.

`pathspec` is not used here: it is slower, and disagrees with git on some negated patterns.
"""

import functools
import posixpath
import re
from collections.abc import Callable, Iterable

from coase.records.files import File

_TOKEN = re.compile(r"(?<![^/])\*\*(?:/|$)|\*|\[[!^]?+\]?+(?:\[:\w+:\]|[^]])*\]|\\?.", re.DOTALL)
_CLASSES = {"alpha": "a-zA-Z", "digit": "0-9", "alnum": "a-zA-Z0-9", "lower": "a-z", "upper": "A-Z"}
_LINGUIST = re.compile(r"(?P<unset>[-!]?)linguist-(?:generated|vendored)(?:=(?P<value>\w+))?")


class IgnoreRules:
    """The ignore patterns of one folder, which override those of its parent."""

    def __init__(
        self, patterns: Iterable[str], base: str = "", parent: "IgnoreRules | None" = None
    ):
        self._base = len(base)
        self._parent = parent
        self._negated: list[bool] = []
        # Most patterns look only at a name, and trying them on whole paths is several times slower.
        by_name: list[str] = []
        by_path: list[str] = []
        for line in patterns:
            pattern = re.sub(r"(?<!\\) +$", "", line)
            glob = pattern.removeprefix("!")
            if glob.strip("/") and not pattern.startswith("#") and (regex := _translate(glob)):
                group = f"(?P<_{len(self._negated)}>{regex})"
                (by_path if "/" in glob.rstrip("/") else by_name).append(group)
                self._negated.append(glob != pattern)
        # The last pattern that matches decides, so it is the first to be tried.
        self._by_name = re.compile("|".join(by_name[::-1]) or "(?!)", re.DOTALL).fullmatch
        self._by_path = re.compile("|".join(by_path[::-1]) or "(?!)", re.DOTALL).fullmatch

    def is_ignored(self, path: str, name: str) -> bool:
        """Tests an entry of a folder that is not itself ignored. Folder names end in a slash."""
        by_name, by_path = self._by_name(name), self._by_path(path, self._base)
        if by_name or by_path:
            groups = (found.lastgroup for found in (by_name, by_path) if found)
            return not self._negated[max(int(group[1:]) for group in groups if group)]
        return self._parent is not None and self._parent.is_ignored(path, name)


class TreeIgnores:
    """Applies the `.gitignore` files of a tree, and caches them: make a new one after a change.

    `defaults` apply where no file has a rule. A folder with one of the `markers` in it is ignored.
    """

    def __init__(
        self, read: Callable[[str], File | None], defaults: IgnoreRules, markers: Iterable[str] = ()
    ) -> None:
        self._read = read
        self._defaults = defaults
        self._markers = markers
        self._rules: dict[str, IgnoreRules] = {}
        self._folders = {"": False}

    def file(self, path: str) -> bool:
        return self.folder(posixpath.dirname(path)) or self._matches(path, "")

    def folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = (
                self.folder(posixpath.dirname(path))
                or self._matches(path, "/")
                or any(self._read(f"{path}/{mark}") for mark in self._markers)
            )
        return self._folders[path]

    def _matches(self, path: str, suffix: str) -> bool:
        folder, name = posixpath.split(path)
        return self._rules_in(folder).is_ignored(path + suffix, name + suffix)

    def _rules_in(self, folder: str) -> IgnoreRules:
        if folder not in self._rules:
            parent = self._rules_in(posixpath.dirname(folder)) if folder else self._defaults
            file = self._read(posixpath.join(folder, ".gitignore"))
            self._rules[folder] = parse_rules(file.content, folder, parent) if file else parent
        return self._rules[folder]


@functools.lru_cache(maxsize=256)
def parse_rules(content: bytes, folder: str = "", parent: IgnoreRules | None = None) -> IgnoreRules:
    lines = content.decode("utf-8-sig", "surrogateescape").splitlines()
    return IgnoreRules(lines, folder and folder + "/", parent)


def linguist_patterns(attributes: Iterable[str]) -> Iterable[str]:
    """Yields ignore patterns for what a .gitattributes marks as generated or vendored."""
    for line in attributes:
        if found := _LINGUIST.search(line):
            negated = found["unset"] or found["value"] == "false"
            yield "!" * bool(negated) + line.split()[0]


def _translate(glob: str) -> str | None:
    """Translates a glob to a regex. Returns None if it can match nothing, as with `[z-a]`."""
    regex = "".join(map(_translate_token, _TOKEN.findall(glob.strip("/"))))
    regex += "/" if glob.endswith("/") else "/?"
    try:
        return re.compile(regex).pattern if "[" in glob else regex
    except re.error:
        return None


def _translate_token(token: str) -> str:
    if token == "**/":
        return "(?:.*/)?"
    if token.startswith("*"):
        # Never at the slash that ends a folder's name: `a/*` does not match `a/` itself.
        return r"(?!(?<=/)\Z)[^/]*" if token != "**" else "(?:[^/]+/)*[^/]+"
    if token == "?":
        return "[^/]"
    if token in ("[", "\\"):  # Unterminated, so in git it matches nothing.
        return "(?!)"
    if token.startswith("["):
        members = re.sub(r"\[:(\w+):\]", lambda named: _CLASSES.get(named[1], ""), token[1:-1])
        members = re.sub(r"^!", "^", re.sub(r"(?<!\\)[][&|~]", r"\\\g<0>", members))
        return f"(?!/)[{members}]"
    return re.escape(token[-1])
