"""Creates the file of a decision that is cited but not yet written."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from lsprotocol import types as lsp

from coase.design.decisions import Decision, DecisionStatus, render_decision
from coase.design.markers import ID_PATTERN, Citation
from coase.records.findings import Code
from coase_lsp.documents import EditorDocument
from coase_lsp.features.diagnostics import diagnostic_of
from coase_lsp.project import Project
from coase_lsp.server import Server

CREATE_DECISION = "coase.createDecision"


@dataclass(frozen=True)
class NewDecision:
    """The command's argument. `uri` is any file of the workspace."""

    uri: str
    id: str
    version: int


def register(server: Server) -> None:
    def offer(
        project: Project, document: EditorDocument, at: lsp.Range
    ) -> Iterator[lsp.CodeAction]:
        for finding in project.findings_on(document.path, at):
            cited = project.marker_of(finding)
            if finding.code is Code.UNKNOWN_DECISION and isinstance(cited, Citation):
                request = NewDecision(document.uri, cited.id, cited.version)
                if not cited.plain and (decision := _proposal(project, request)):
                    action = _action(server, project, decision, request)
                    action.diagnostics = [diagnostic_of(finding, document)]
                    yield action

    @server.command(CREATE_DECISION)
    async def create(request: NewDecision) -> None:
        """Write the file, for an editor that cannot create one as part of an edit."""
        located = server.locate(request.uri)
        if located and (decision := _proposal(located[0], request)):
            file = located[0].root / decision.path
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("x", encoding="utf-8") as created:
                created.write(render_decision(decision))
            server.show_message(f"Created {decision.path}.", lsp.MessageType.Info)
        else:
            server.show_message(
                f"`{request.id}` exists already, or cannot be a decision's id here."
            )

    server.action_sources.append(offer)


def _proposal(project: Project, request: NewDecision) -> Decision | None:
    """A placeholder decision, or None unless its file would be new and inside the workspace."""
    path = posixpath.normpath(f"{project.index.settings.decisions}/{request.id}.md")
    file = (project.root / path).resolve()
    is_free = file.is_relative_to(project.root) and not file.exists()
    if not (re.fullmatch(ID_PATTERN, request.id) and is_free and project.index.is_decision(path)):
        return None
    topic = request.id.replace("-", " ")
    title, status, text = topic.capitalize(), DecisionStatus.PROPOSED, "The decision, and why."
    return Decision(request.id, path, title, topic, status, request.version, text=text)


def _action(
    server: Server, project: Project, decision: Decision, request: NewDecision
) -> lsp.CodeAction:
    action = lsp.CodeAction(f"Create the decision {decision.path}", lsp.CodeActionKind.QuickFix)
    if not server.supports(lsp.ResourceOperationKind.Create):
        action.command = lsp.Command(action.title, CREATE_DECISION, arguments=[asdict(request)])
        return action
    uri, start = project.uri(decision.path), lsp.Position(0, 0)
    text = lsp.TextEdit(lsp.Range(start, start), render_decision(decision))
    written = lsp.TextDocumentEdit(lsp.OptionalVersionedTextDocumentIdentifier(uri), [text])
    action.edit = lsp.WorkspaceEdit(document_changes=[lsp.CreateFile(uri), written])
    return action
