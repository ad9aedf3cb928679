"""Lenses and code actions that start a run: on headings, on a selection, and on findings."""

from collections.abc import Iterator
from functools import partial

from lsprotocol import types as lsp

from coase.records.findings import OUT_OF_DATE, Code
from coase.records.paths import matches
from coase.syntax.outline import definitions
from coase_lsp.documents import EditorDocument
from coase_lsp.features.diagnostics import diagnostic_of
from coase_lsp.project import Project
from coase_lsp.server import Server
from coase_lsp.swarm.command_table import command

_SPECS = (
    "**/{spec,specs,specification,requirements,prd}",
    "**/{spec,requirements,prd}*.md",
    "**/*[-_.]spec.md",
)
_PROSE = (".md", ".markdown", ".mdx", ".txt", ".rst")
_DEEPEST_LENS = 2


def register(server: Server) -> None:
    server.lens_sources.append(partial(_heading_lenses, server))
    server.action_sources += [_run_selection, _quick_fixes]


def is_prose(path: str) -> bool:
    return path.lower().endswith(_PROSE)


def _heading_lenses(
    server: Server, project: Project, document: EditorDocument
) -> Iterator[lsp.CodeLens]:
    path, globs = document.path, server.options.get("specs") or _SPECS
    named_as_spec = matches(path.lower(), [glob.lower() for glob in globs])
    if not (named_as_spec and is_prose(path)) or project.index.is_decision(path):
        return
    for heading in definitions(document.source):
        if heading.depth <= _DEEPEST_LENS:
            at = lsp.Range(lsp.Position(heading.line - 1, 0), lsp.Position(heading.end_line, 0))
            title = "Run swarm on this section"
            run = command(title, "coase.run", document.uri, range=at, confirm=True)
            yield lsp.CodeLens(document.span(heading.line - 1), run)


def _run_selection(_: Project, document: EditorDocument, at: lsp.Range) -> Iterator[lsp.CodeAction]:
    if at.start != at.end and is_prose(document.path):
        run = command("Run swarm on selection", "coase.run", document.uri, range=at, confirm=True)
        yield lsp.CodeAction(run.title, command=run)


def _quick_fixes(
    project: Project, document: EditorDocument, at: lsp.Range
) -> Iterator[lsp.CodeAction]:
    offered = {}
    for finding in project.findings_on(document.path, at):
        if finding.code in OUT_OF_DATE:
            title = f"Have the swarm update these citations of `{finding.subject}`"
            name, subject = "coase.updateCitations", {"decision": finding.subject}
        elif finding.code in (Code.MEGAFILE, Code.MEGAFILE_FLAGGED):
            title = "Have the swarm split this file"
            name, subject = "coase.splitFile", {}
        else:
            continue
        fix = command(title, name, document.uri, **subject, confirm=True)
        offered[title] = lsp.CodeAction(
            title, lsp.CodeActionKind.QuickFix, [diagnostic_of(finding, document)], command=fix
        )
    yield from offered.values()
