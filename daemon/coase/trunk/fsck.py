"""Detects files that `git fsck --strict` rejects, and that hosts therefore refuse in a push."""

import re

from coase.records.files import SUBMODULE, SYMLINK, File
from coase.records.paths import canonical_names, repo_path

_MAX_ATTRIBUTES_LINE = 2047
# Nearly every path: short, and with no name that any file system could take for one of git's.
_ORDINARY_PATH = re.compile(r"(?:\w[\w.-]{0,99}/){0,20}\w[\w.-]{0,99}", re.ASCII)
_MODULES = re.compile(r"\.gitmodules|gitmod~[1-4]|gi7eba~[1-9]")
_ATTRIBUTES = re.compile(r"\.gitattributes|gitatt~[1-4]|gi7d29~[1-9]")
_UNSAFE_SUBMODULE = re.compile(
    rb"""(?imx)
      \[ \s* submodule \s* " (?: (?:[^"\n]*[/\\])? \.\. (?:[/\\][^"\n]*)? )? "
    | \b (?:url|path) \s*=\s* "?-
    | \b url \s*= .* (?:%0a|\\n|https?:///)
    | \b update \s*=\s* "?!
    """
)


def rejection_reason(path: str, file: File) -> str | None:
    """Why git would call a tree with this file in it corrupt or unsafe."""
    if file.mode != SUBMODULE and _ORDINARY_PATH.fullmatch(path):
        return None
    try:
        if repo_path(path) != path:
            return "the path is not in its plain form"
    except ValueError as error:
        return str(error)
    if file.mode == SUBMODULE and not re.fullmatch(rb"(?!0{40})[0-9a-f]{40}", file.content):
        return "the submodule names no commit"
    *folders, name = canonical_names(path)
    if any(_MODULES.fullmatch(each) or _ATTRIBUTES.fullmatch(each) for each in folders):
        return "git reserves the name of its folder for a file"
    if _MODULES.fullmatch(name):
        return _gitmodules_problem(file)
    if _ATTRIBUTES.fullmatch(name):
        longest = max(map(len, file.content.split(b"\n")))
        return "a line is too long for git" if longest > _MAX_ATTRIBUTES_LINE else None
    return None


def _gitmodules_problem(file: File) -> str | None:
    if file.mode in (SYMLINK, SUBMODULE):
        return "git requires it to be a regular file"
    if _UNSAFE_SUBMODULE.search(file.content):
        return "git takes a submodule's name, path, url or update command to be unsafe"
    return None
