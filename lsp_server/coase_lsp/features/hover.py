"""Hovers: a citation's decision, with a diff if the citation is stale, or other sources' text."""

import difflib
import os
import re
import subprocess
from itertools import chain
from pathlib import Path

import anyio
from lsprotocol import types as lsp

from coase.design.decisions import Decision, parse_decision
from coase.design.markers import Citation
from coase.records.text import abridge, fence_for, printable
from coase_lsp.markdown import inert_markdown
from coase_lsp.project import Project
from coase_lsp.server import Server

_MAX_CHARACTERS = 6000
_MAX_COMMITS = 50
_GIT_TIMEOUT_SECONDS = 3


def register(server: Server) -> None:
    @server.feature(lsp.TEXT_DOCUMENT_HOVER)
    async def hover(params: lsp.HoverParams) -> lsp.Hover | None:
        found = await server.query(params.text_document.uri, lambda *both: both)
        if found is None:
            return None
        project, document = found
        citation = project.citation_at(document, params.position)
        decision = project.index.catalog.resolve(citation.id, document.path) if citation else None
        if citation is None or decision is None:
            parts = (source(project, document, params.position) for source in server.hover_sources)
            text = "\n\n---\n\n".join(chain.from_iterable(parts))
            return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text)) if text else None
        notice = await _staleness_notice(project, citation, decision)
        content = lsp.MarkupContent(lsp.MarkupKind.Markdown, describe(decision, notice))
        return lsp.Hover(content, document.range_of(citation))


def describe(decision: Decision, notice: str = "") -> str:
    facts = [f"`{decision.id}` v{decision.version}", decision.status, decision.topic]
    heading = inert_markdown(f"### {decision.title}\n\n{' · '.join(filter(None, facts))}")
    text = inert_markdown(abridge(decision.text, _MAX_CHARACTERS))
    return "\n\n".join(filter(None, [heading, notice, text]))


async def _staleness_notice(project: Project, citation: Citation, decision: Decision) -> str:
    if replacement := project.index.catalog.replacement(decision):
        return inert_markdown(f"**Superseded by `{replacement.id}`:** {replacement.title}")
    if citation.plain or citation.version >= decision.version:
        return ""
    cited = await _committed_version(project.root, decision.path, citation.version)
    cited = cited or project.seen_versions.get((decision.path, citation.version))
    if cited is None:
        return f"**This cites v{citation.version},** whose text is not in git's history."
    changes = list(difflib.unified_diff(_lines(cited), _lines(decision), lineterm="", n=1))[3:]
    if not changes:
        return f"**Only the version has changed since v{citation.version}.**"
    diff = abridge(re.sub(r"(?m)^@@.*", " ...", printable("\n".join(changes))), _MAX_CHARACTERS)
    fence = fence_for(diff)
    return f"**Changed since v{citation.version}:**\n\n{fence}diff\n{diff}\n{fence}\n\n---"


def _lines(decision: Decision) -> list[str]:
    facts = [f"topic: {decision.topic}", f"scope: {', '.join(decision.scope)}"]
    return [*facts, f"# {decision.title}", *decision.text.split("\n")]


async def _committed_version(root: Path, path: str, version: int) -> Decision | None:
    """The decision as last committed at that version. None if git does not find it in time."""
    with anyio.move_on_after(_GIT_TIMEOUT_SECONDS):
        commits = await _git(root, "rev-list", f"--max-count={_MAX_COMMITS}", "HEAD", "--", path)
        for commit in commits.decode().split():
            content = await _git(root, "cat-file", "blob", f"{commit}:./{path}")
            decision = parse_decision(path, content)
            if content and decision.version == version:
                return decision
    return None


async def _git(root: Path, *arguments: str) -> bytes:
    """Run git without fetching. Use only plumbing: a repository's config can name commands."""
    command = ["git", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
    environment = os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}
    try:
        done = await anyio.run_process(command, cwd=root, env=environment, stdin=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return b""
    return done.stdout
