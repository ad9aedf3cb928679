"""From a section to its tasks and its code, and from a line back to all that stood behind it."""

from anyio import to_thread
from lsprotocol import types as lsp

from coase.api import source_map as ask
from coase.api import wire
from coase.api.enquiries import enquire
from coase.api.source_map import Lead, Leads, ToDecision, ToLine, ToPage, ToSection
from coase.records.errors import CoaseError
from coase_lsp.documents import Document
from coase_lsp.swarm.commands.results import show_task
from coase_lsp.swarm.headings import sections_of
from coase_lsp.swarm.offers import is_prose
from coase_lsp.swarm.session import Session
from coase_lsp.swarm.surface import Choice
from coase_lsp.swarm.targets import Target


async def show_tasks(session: Session, target: Target) -> None:
    path = await _path(session, target)
    await _offer(session, ask.AskTasks(path=path, section=target.section or ""))


async def show_code(session: Session, target: Target) -> None:
    path, buffers = await _path(session, target), session.project.buffers
    unsaved = {each: buffers[each].source.text for each in session.project.unsaved & buffers.keys()}
    await _offer(session, ask.AskCode(path=path, section=target.section or "", unsaved=unsaved))


async def why(session: Session, target: Target) -> None:
    path = await _path(session, target)
    buffer = session.project.buffers.get(path)
    text = buffer.source.text.replace("\n", buffer.newline) if buffer else None
    line = target.range.start.line + 1 if target.range else 1
    await _offer(session, ask.AskWhy(path=path, line=line, unsaved=text))


async def _path(session: Session, target: Target) -> str:
    await session.current(target)
    if (located := session.surface.server.locate(target.uri)) is None:
        raise CoaseError("Runs know nothing of a file outside the workspace.")
    return located[1]


async def _offer(session: Session, enquiry: wire.Message) -> None:
    surface = session.surface
    async with surface.progress("Coase: reading the runs"):
        found = await enquire(session.places, enquiry, Leads)
    choices = [Choice(each.label, each.note, each.detail) for each in found.leads]
    if not choices:
        surface.say(found.title)
    elif (index := await surface.pick(found.title, choices)) is not None:
        await _follow(session, found.leads[index])


async def _follow(session: Session, lead: Lead) -> None:
    project = session.project
    match lead.to:
        case ToLine(path=path, line=line):
            await _go_to(session, project.document(path), line - 1)
        case ToSection() as section:
            await _go_to_section(session, section)
        case ToDecision(decision=id, cited_in=path):
            if (decision := project.index.catalog.resolve(id, path)) is None:
                raise CoaseError(f"The workspace no longer has the decision `{id}`.")
            await session.surface.server.go_to(project.location_of(decision))
        case ToPage(run=run, task=task, page=page):
            await show_task(session, run, task, page)


async def _go_to_section(session: Session, to: ToSection) -> None:
    """One that no file here has, or has as text, is shown as the run read it."""
    if is_prose(to.path) and not to.path.startswith("/"):
        document = session.project.document(to.path)
        if section := (await to_thread.run_sync(sections_of, document.source)).get(to.section):
            return await _go_to(session, document, section.line - 1)
    name = f"Section {to.section}, as built.md"
    return await session.surface.show(name, f"{to.text}\n", session.places.cache / "pages")


async def _go_to(session: Session, document: Document, row: int) -> None:
    start = lsp.Position(row, 0)
    await session.surface.server.go_to(lsp.Location(document.uri, lsp.Range(start, start)))
