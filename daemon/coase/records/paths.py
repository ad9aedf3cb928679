"""Paths inside a repository, and the globs that select them."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

_MAX_NAME_BYTES = 255
_MAX_PATH_BYTES = 3072  # Leaves room for the checkout's own folder under PATH_MAX.
_GLOB_TOKEN = re.compile(r"\*\*/|\*\*|\*|\?|\[!?[^]/]+\]|\{[^{}]*,[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_TEST_PATH = re.compile(
    r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_|conftest)[^/]*$|([._-](test|spec)|Tests?)\.\w+$"
)


def repo_path(path: str) -> str:
    """Normalise a path to a file in the repository. Raises `ValueError` for any other path."""
    names = [name for name in path.split("/") if name not in ("", ".")]
    if path.startswith("/") or ".." in names or not names:
        raise ValueError(f"`{path}` is not a path relative to the repository's root")
    if any(name in (".git", "git~1") for name in canonical_names(path)):
        raise ValueError(f"`{path}` is inside git's own folder")
    if min(path) < " ":
        raise ValueError(f"{path!r} has a control character")
    sizes = [len(name.encode(errors="surrogateescape")) for name in names]
    if max(sizes) > _MAX_NAME_BYTES or sum(sizes) > _MAX_PATH_BYTES:
        raise ValueError(f"`{path[:60]}...` is longer than a file system allows")
    return "/".join(names)


def canonical_names(path: str) -> list[str]:
    """The path's names as HFS+ or NTFS would read them, since git guards those on every system."""
    if not path.isascii():
        path = "".join(each for each in path if unicodedata.category(each) != "Cf")
    names = path.casefold().replace("\\", "/").split("/")
    return [name.partition(":")[0].rstrip(". ") for name in names]


def folders_above(path: str) -> Iterator[str]:
    """Each folder that contains the path, innermost first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def matches(path: str, globs: Iterable[str]) -> bool:
    """Whether a glob selects the path, or a folder above it.

    Globs start at the repository's root. `*` stays within a folder and `**` crosses folders.
    """
    return any(path == glob or _compile(glob).match(path) for glob in globs)


def is_test_path(path: str) -> bool:
    """Whether the usual conventions make this a test file."""
    return bool(_TEST_PATH.search(path))


def may_overlap(these: Iterable[str], those: Collection[str]) -> bool:
    """Whether two sets of globs look as if they select some file in common."""
    return any(matches(one, [other]) or matches(other, [one]) for one in these for other in those)


@functools.lru_cache(maxsize=8192)
def _compile(glob: str) -> re.Pattern[str]:
    glob = glob.removeprefix("./").strip("/")
    if glob == ".":
        glob = "**"
    # A name such as `[id]` is as likely meant literally as it is to be a set of characters.
    return re.compile(f"(?:{_translate(glob)}|{re.escape(glob)})(?:/|\\Z)", re.DOTALL)


def _translate(glob: str) -> str:
    return "".join(map(_translate_token, _GLOB_TOKEN.findall(glob)))


def _translate_token(token: str) -> str:
    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if len(token) == 1:
        return re.escape(token)
    if token[0] == "{":
        return "(?:" + "|".join(map(_translate, token[1:-1].split(","))) + ")"
    members = re.escape(token[1:-1].removeprefix("!"))
    members = re.sub(r"(\w)\\-(\w)", lambda m: f"{m[1]}-{m[2]}" if m[1] <= m[2] else m[0], members)
    return f"(?:[{'^/' if token[1] == '!' else ''}{members}]|{re.escape(token)})"
