"""Traces a line to the task that wrote it, with its sections, decisions, reviews and check."""

from collections.abc import Iterator

from coase.api.source_map import Lead, Leads, ToDecision, ToPage, ToSection
from coase.config.places import Places
from coase.git.repository import Repository
from coase.records.amounts import cost, short_commit
from coase.records.exam import is_examiner
from coase.records.tasks import ROOT
from coase.records.text import count
from coase.reports.builds import section_keys
from coase.reports.why import SECTIONS_SHOWN, UNDONE, Explanation, explain
from coase.service.runs import open_journal
from coase.spec.sections import Spec


def explain_line(
    places: Places, path: str, line: int, unsaved: str | None = None
) -> Explanation | None:
    """Returns None if no run wrote the line. `unsaved` is the file's text in an editor."""
    content = None if unsaved is None else unsaved.encode(errors="replace")
    with open_journal(places) as journal:
        return explain(Repository(places.root), journal, path, line, content)


def line_leads(places: Places, path: str, line: int, unsaved: str | None) -> Leads:
    """The same as a list for an editor, where each fact links to its source."""
    found = explain_line(places, path, line, unsaved)
    if found is None:
        return Leads(title=f"No run wrote {path}:{line}.")
    if is_examiner(found.task_id):
        sections = _sections(places, found, ToPage(run=found.run, task=ROOT, page="receipt"))
        title = f"{path}:{line} is a test of the exam of run {found.run}, by {found.task_id}"
        return Leads(title=title, leads=tuple(sections))
    if found.task is None:
        return Leads(title=f"Coase itself wrote {path}:{line}, in run {found.run}.")
    leads = tuple(_leads(places, found, found.task.title, path))
    return Leads(title=f"{path}:{line}, from run {found.run}", leads=leads)


def _leads(places: Places, found: Explanation, title: str, path: str) -> Iterator[Lead]:
    # A task's transcript has its reviewers' and its arbiters' too.
    transcript = ToPage(run=found.run, task=found.task_id, page="transcript")
    receipt, receipt_page = found.receipt, ToPage(run=found.run, task=found.task_id, page="receipt")
    yield Lead(
        label=f"Task: {title}",
        note=receipt.state.replace("_", " ") if receipt else "",
        detail=UNDONE if found.undo else (receipt.summary if receipt else ""),
        to=transcript,
    )
    yield from _sections(places, found, receipt_page)
    for each in found.decisions:
        to, note = ToDecision(decision=each.id, cited_in=path), f"{each.id} v{each.version}"
        yield Lead(label=f"Decision: {each.title or each.id}", note=note, to=to)
    for lens, tally, remarks in found.reviews_by_lens():
        detail = "; ".join(map(str, remarks))
        yield Lead(label=f"Review: {lens}", note=tally, detail=detail, to=transcript)
    if merge := found.merge:
        label = f"Merge: {' + '.join(merge.tasks)}"
        yield Lead(label=label, note=merge.state, detail=merge.summary, to=transcript)
    if receipt:
        if check := receipt.verifier:
            note = f"exited {check.exit_code} on {short_commit(check.commit)}"
            yield Lead(label=f"Check: {check.command}", note=note, to=receipt_page)
        yield Lead(label=f"Cost: {cost(found)}", note=receipt.owner, to=receipt_page)


def _sections(places: Places, found: Explanation, receipt: ToPage) -> Iterator[Lead]:
    with open_journal(places) as journal:
        documents = journal.start_of(found.run).documents
    keys = section_keys(documents, Spec(documents))
    for each in found.sections[:SECTIONS_SHOWN]:
        to = ToSection(path=each.path, section=keys[each.id][1], text=each.text)
        note = ", ".join(filter(None, (each.path, found.exam.get(each.id))))
        yield Lead(label=f"Spec: {each.title}", note=note, to=to)
    if more := found.sections[SECTIONS_SHOWN:]:
        yield Lead(label=f"Spec: {count(len(more), 'more section')}", to=receipt)
