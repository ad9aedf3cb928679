"""The tools that read a draft: `read`, `search` and `outline`."""

from collections import Counter
from collections.abc import Iterator
from typing import Annotated

import anyio.lowlevel
import regex
from pydantic import Field

from coase.agents.agent import Agent
from coase.agents.tools import RepoPath, ToolError
from coase.records.errors import did_you_mean
from coase.records.files import SUBMODULE, SYMLINK
from coase.records.paths import matches
from coase.records.text import Decoded, count, decode
from coase.syntax.outline import outline as parse_outline
from coase.trunk.draft import Draft

_PAGE_LINES = 1000
_PAGE_CHARACTERS = 36_000
_LINE_CHARACTERS = 2000
_MAX_MATCHES = 100
_MAX_LISTED = 200
_MATCH_SECONDS = 0.25  # A pattern that backtracks must not stall the other agents.

LineNumber = Annotated[int, Field(ge=0, description="A line number, from 1.")]
PathPattern = Annotated[str, Field(description="A file, a folder or a glob. Everywhere if absent.")]


async def read(
    agent: Agent, path: RepoPath, start: LineNumber = 1, end: LineNumber | None = None
) -> str:
    """Read a file, or its lines from `start` to `end`. The line numbers are not part of it."""
    lines = lines_of(text_at(agent.draft, path).text)
    agent.unread -= {path}
    if not lines:
        return f"{path} is empty."
    start = max(start, 1)
    if start > len(lines) or (end and end < start):
        raise ToolError(f"{path} has lines 1 to {len(lines)}.")
    wanted = min(end or len(lines), len(lines))
    last, size = start, 0
    while last < min(wanted, start + _PAGE_LINES - 1) and size < _PAGE_CHARACTERS:
        size += min(len(lines[last - 1]), _LINE_CHARACTERS) + 6
        last += 1
    more = f"\n[{len(lines)} lines in all. Read on with start={last + 1}.]" if last < wanted else ""
    return numbered(lines, start, last) + more


async def search(agent: Agent, pattern: str, path: PathPattern = ".") -> str:
    """Find the lines that match a regular expression. Start it with (?i) to ignore case."""
    compiled, draft = compile_pattern(pattern), agent.draft
    found: list[str] = []
    for index, name in enumerate(_matching_paths(draft, path)):
        if index % 32 == 31:
            await anyio.lowlevel.checkpoint()
        file = draft.file(name)
        if file and (decoded := decode(file.content)):
            found += (f"{name}:{n}: {line}" for n, line in matching_lines(compiled, decoded.text))
        if len(found) > _MAX_MATCHES:
            return "\n".join([*found[:_MAX_MATCHES], "[There are more. Narrow the search.]"])
    return "\n".join(found) or f"Nothing matches `{pattern}`."


async def outline(agent: Agent, path: PathPattern = ".") -> str:
    """List the files in a folder, or the definitions in a file with their line numbers."""
    draft = agent.draft
    if (file := draft.file(path)) is None:
        return listing(_matching_paths(draft, path)) or "The repository has no files yet."
    rows = [
        f"{'  ' * each.depth}{each.line}-{each.end_line}: {each.signature}"
        for each in parse_outline(path, file.content)
    ]
    size = count(len(lines_of(text_at(draft, path).text)), "line")
    return "\n".join([f"{path}, {size}", *rows])


def listing(paths: list[str], limit: int = _MAX_LISTED) -> str:
    """List the paths, expanding as many levels of folders as fit in `limit` lines."""
    rows = _collapse_folders(paths, 1)
    for depth in range(2, max((path.count("/") for path in paths), default=0) + 2):
        if len(deeper := _collapse_folders(paths, depth)) > limit and len(rows) > 1:
            break
        rows = deeper
    more = [f"[and {len(rows) - limit:,} more]"] if len(rows) > limit else []
    return "\n".join([*rows[:limit], *more])


def _collapse_folders(paths: list[str], depth: int) -> list[str]:
    split = (path.split("/") for path in paths)
    groups = Counter("/".join(parts[:depth]) + "/" * (len(parts) > depth) for parts in split)
    return [
        f"{name} ({count(files, 'file')})" if name.endswith("/") else name
        for name, files in groups.items()
    ]


def _matching_paths(draft: Draft, where: str) -> list[str]:
    where = where.strip() or "."
    paths = sorted(path for path in draft.paths() if matches(path, [where, f"**/{where}"]))
    if not paths and where not in (".", "./", "/"):
        raise ToolError(f"No file is at or under `{where}`. Paths start at the repository's root.")
    return paths


def text_at(draft: Draft, path: str) -> Decoded:
    """A file's text. Raises a `ToolError` that says what is at the path instead."""
    file = draft.file(path)
    if file is None:
        if next(draft.paths(path), None):
            raise ToolError(f"{path} is a folder. List it with `outline`.")
        name = path.rpartition("/")[2]
        near = [each for each in draft.paths() if each.endswith(name)] or draft.paths()
        raise ToolError(f"There is no file {path}.{did_you_mean(path, list(near)[:2000])}")
    if file.mode == SYMLINK:
        raise ToolError(f"{path} is a symbolic link to {file.content.decode(errors='replace')}.")
    if file.mode == SUBMODULE:
        raise ToolError(f"{path} is a submodule. Only commands can read its files.")
    if (decoded := decode(file.content)) is None:
        raise ToolError(f"{path} is a binary file of {len(file.content):,} bytes.")
    return decoded


def lines_of(text: str) -> list[str]:
    """Lines as git and editors count them: `splitlines` would also break at a form feed."""
    return text.replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def numbered(lines: list[str], first: int, last: int) -> str:
    shown = enumerate(lines[first - 1 : last], first)
    return "\n".join(f"{number}\t{_truncate(line, _LINE_CHARACTERS)}" for number, line in shown)


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise ToolError(f"Not a regular expression: {error}. Escape ( [ . * with \\.") from None


def matching_lines(pattern: regex.Pattern[str], text: str) -> Iterator[tuple[int, str]]:
    """Each line in which a match starts, with its number."""
    text = text.replace("\r\n", "\n")
    number, start = 1, 0
    try:
        while start < len(text) and (hit := pattern.search(text, start, timeout=_MATCH_SECONDS)):
            number += text.count("\n", start, hit.start())
            start = text.rfind("\n", 0, hit.start()) + 1
            end = text.find("\n", start) + 1 or len(text) + 1
            yield number, _truncate(text[start : end - 1], 240)
            number, start = number + 1, end
    except TimeoutError:
        raise ToolError("That pattern takes too long. Use a simpler one.") from None


def _truncate(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]} [{len(line) - limit:,} more characters]"
