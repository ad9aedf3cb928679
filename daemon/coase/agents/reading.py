"""The tools that read a draft: `read`, `search` and `outline`."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Annotated

import anyio.lowlevel
import anyio.to_thread
import regex
from pydantic import Field

from coase import images
from coase.agents.agent import Agent
from coase.agents.interfaces import interfaces_of
from coase.agents.tools import RepoPath, ToolError, ToolResult
from coase.records.errors import did_you_mean
from coase.records.files import SUBMODULE, SYMLINK
from coase.records.paths import matches, repo_path
from coase.records.text import Decoded, count, decode, gap, with_line_feeds
from coase.trunk.draft import Draft
from coase.trunk.parsing import parse_outline

_PAGE_LINES = 1000
_FOOTER_CHARACTERS = 200
_LINE_CHARACTERS = 2000
_MATCH_CHARACTERS = 240
_MAX_MATCHES = 100
_MAX_OUTLINED_FILES = 30  # Of a larger folder, an agent wants only the names.
_MAX_LISTED = 200
_MATCH_SECONDS = 0.25  # A pattern that backtracks must not stall the other agents.

LineNumber = Annotated[int, Field(ge=0, description="A line number, from 1.")]
PathPattern = Annotated[str, Field(description="A file, a folder or a glob. Everywhere if absent.")]


async def read(
    agent: Agent, path: RepoPath, start: LineNumber = 1, end: LineNumber | None = None
) -> str | ToolResult:
    """Read a file or image, or lines `start` to `end`. The line numbers are not part of it."""
    target = link_target(agent.draft, path)
    if is_image(target) and (file := agent.draft.file(target)):
        agent.unread -= {target}
        return await show_image(path, file.content)
    lines = lines_of(text_at(agent.draft, target).text)
    agent.unread -= {target}
    header = f"[{path} is a link to {target}.]\n" if target != path else ""
    if not lines:
        return f"{header}{path} is empty."
    start = max(start, 1)
    if start > len(lines) or (end and end < start):
        raise ToolError(f"{path} has lines 1 to {len(lines)}.")
    wanted = min(end or len(lines), len(lines))
    rows = (f"{n}\t{lines[n - 1]}" for n in range(start, wanted + 1)[:_PAGE_LINES])
    page = rows_that_fit(rows, agent.result_limit - len(header))
    if (following := start + len(page)) <= wanted:
        page.append(f"[{len(lines)} lines in all. Read on with start={following}.]")
    return header + "\n".join(page)


async def search(agent: Agent, pattern: str, path: PathPattern = ".") -> str:
    """Find the lines that match a regular expression. Start it with (?i) to ignore case."""
    compiled, draft = compile_pattern(pattern), agent.draft
    found: list[str] = []
    for index, name in enumerate(_matching_paths(draft, path)):
        if index % 32 == 31:
            await anyio.lowlevel.checkpoint()
        file = draft.file(name)
        if file and file.mode not in (SYMLINK, SUBMODULE) and (decoded := decode(file.content)):
            found += (f"{name}:{n}: {line}" for n, line in matching_lines(compiled, decoded.text))
        if len(found) > _MAX_MATCHES:
            break
    return first_matches(found, _MAX_MATCHES, agent) or f"Nothing matches `{pattern}`."


async def outline(agent: Agent, path: PathPattern = ".") -> str:
    """List a file's definitions, or a folder's files and what they make public."""
    draft = agent.draft
    if (file := draft.file(path := link_target(draft, path))) is None:
        return await _outline_folder(agent, _matching_paths(draft, path))
    definitions = await anyio.to_thread.run_sync(parse_outline, path, file.content)
    rows = [f"{'  ' * d.depth}{d.line}-{d.end_line}: {d.description}" for d in definitions]
    size = count(len(lines_of(text_at(draft, path).text)), "line")
    page = rows_that_fit([f"{path}, {size}", *rows], agent.result_limit)
    if rest := definitions[len(page) - 1 :]:
        page.append(f"[And {len(rest):,} more, from line {rest[0].line}. Find one with `search`.]")
    return "\n".join(page)


async def _outline_folder(agent: Agent, paths: list[str]) -> str:
    names = listing(paths) or "The repository has no files yet."
    if len(paths) > _MAX_OUTLINED_FILES:
        return names
    interfaces = await interfaces_of(paths, agent.draft.file, agent.result_limit // 2)
    return "\n\n".join([names, *(f"{path} defines:\n{text}" for path, text in interfaces.items())])


def is_image(path: str) -> bool:
    return path.lower().endswith(images.SUFFIXES)


async def show_image(name: str, content: bytes) -> ToolResult:
    try:
        image = await anyio.to_thread.run_sync(images.load_image, name, content)
    except ValueError as error:
        raise ToolError(f"{name} cannot be shown: {error}.") from None
    return ToolResult(f"{name} is an image, shown at {image.width}x{image.height}.", images=[image])


def rows_that_fit(rows: Iterable[str], limit: int) -> list[str]:
    """The first rows, leaving room for a footer. Only one that fills the page by itself is cut."""
    page: list[str] = []
    room = limit = limit - _FOOTER_CHARACTERS
    for row in rows:
        if (room := room - len(row) - 1) < 0:
            return page or [_truncate(row, limit)]
        page.append(row)
    return page


def first_matches(found: list[str], most: int, agent: Agent) -> str:
    page = rows_that_fit(found[:most], agent.result_limit)
    more = ["[There are more. Narrow the search.]"] if len(page) < len(found) else []
    return "\n".join([*page, *more])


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
    where = link_target(draft, where.strip() or ".")
    paths = sorted(path for path in draft.paths() if matches(path, [where, f"**/{where}"]))
    if not paths and where not in (".", "./", "/"):
        raise ToolError(f"No file is at or under `{where}`. Paths start at the repository's root.")
    return paths


def link_target(draft: Draft, path: str) -> str:
    """The path without its symbolic links. Raises `ToolError` if they leave the repository."""
    if (target := draft.follow_links(path)) is None:
        raise ToolError(f"{path} goes through a symbolic link that leads out of the repository.")
    try:
        return target if target in (path, ".") else repo_path(target)
    except ValueError as error:
        raise ToolError(f"{path} is a symbolic link, and {error}.") from None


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
    return with_line_feeds(text).removesuffix("\n").split("\n") if text else []


def numbered(lines: list[str], first: int, last: int) -> str:
    shown = enumerate(lines[first - 1 : last], first)
    return "\n".join(f"{number}\t{_truncate(line, _LINE_CHARACTERS)}" for number, line in shown)


def compile_pattern(pattern: str) -> regex.Pattern[str]:
    try:
        return regex.compile(pattern, regex.MULTILINE)
    except (regex.error, RecursionError) as error:
        raise ToolError(f"Not a regular expression: {error}. Escape ( [ . * with \\.") from None


def matching_lines(
    pattern: regex.Pattern[str], text: str, width: int = _MATCH_CHARACTERS
) -> Iterator[tuple[int, str]]:
    """Each line in which a match starts, with its number. A longer one is cut around the match."""
    text = with_line_feeds(text)
    number, start = 1, 0
    try:
        while start < len(text) and (hit := pattern.search(text, start, timeout=_MATCH_SECONDS)):
            number += text.count("\n", start, hit.start())
            start = text.rfind("\n", 0, hit.start()) + 1
            end = text.find("\n", start) + 1 or len(text) + 1
            skipped = max(hit.start() - start - width // 2, 0)
            if end - start <= width:
                skipped = 0
            shown = _truncate(text[start + skipped : end - 1], width)
            yield number, f"{gap(skipped)} {shown}" if skipped else shown
            number, start = number + 1, end
    except TimeoutError:
        raise ToolError("That pattern takes too long. Use a simpler one.") from None


def _truncate(line: str, limit: int) -> str:
    return line if len(line) <= limit else f"{line[:limit]} {gap(len(line) - limit)}"
