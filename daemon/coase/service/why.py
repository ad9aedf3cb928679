"""What stood behind a line, each fact with the place to read more."""

from collections import Counter
from collections.abc import Iterator

from coase.api.source_map import AskWhy, Lead, Leads, ToDecision, ToPage, ToSection
from coase.git.repository import Repository
from coase.journal.store import Journal
from coase.records.amounts import money
from coase.records.text import count
from coase.reports.builds import section_keys
from coase.reports.why import Explanation, explain
from coase.spec.sections import Spec

_SECTIONS_SHOWN = 8


def why(repository: Repository, journal: Journal, enquiry: AskWhy) -> Leads:
    path, line, text = enquiry.path, enquiry.line, enquiry.unsaved
    unsaved = None if text is None else text.encode(errors="replace")
    found = explain(repository, journal, path, line, unsaved)
    if found is None:
        return Leads(title=f"No run wrote {path}:{line}.")
    if found.task is None:
        return Leads(title=f"Coase itself wrote {path}:{line}, in run {found.run}.")
    transcript = ToPage(run=found.run, task=found.task_id, page="transcript")
    task = Lead(
        label=f"Task: {found.task.title}",
        note=found.receipt.state.replace("_", " ") if found.receipt else "",
        detail="The line came back when this task's change was undone."
        if found.undo
        else (found.receipt.summary if found.receipt else ""),
        to=transcript,
    )
    decisions = (
        Lead(
            label=f"Decision: {each.title or each.id}",
            note=f"{each.id} v{each.version}",
            to=ToDecision(decision=each.id, cited_in=path),
        )
        for each in found.decisions
    )
    receipt = ToPage(run=found.run, task=found.task_id, page="receipt")
    leads = (
        task,
        *_sections(journal, found, receipt),
        *decisions,
        *_scrutiny(found, transcript),
        *_receipt(found, receipt),
    )
    return Leads(title=f"{path}:{line}, from run {found.run}", leads=leads)


def _sections(journal: Journal, found: Explanation, receipt: ToPage) -> Iterator[Lead]:
    documents = journal.start_of(found.run).documents
    keys = section_keys(documents, Spec(documents))
    for each in found.sections[:_SECTIONS_SHOWN]:
        to = ToSection(path=each.path, section=keys[each.id][1], text=each.text)
        yield Lead(label=f"Spec: {each.title}", note=each.path, to=to)
    if more := found.sections[_SECTIONS_SHOWN:]:
        yield Lead(label=f"Spec: {count(len(more), 'more section')}", to=receipt)


def _scrutiny(found: Explanation, transcript: ToPage) -> Iterator[Lead]:
    """A task's transcript has its reviewers' and its arbiters' too."""
    for lens, rounds in Counter(each.lens for each in found.reviews).items():
        remarks = [remark for each in found.reviews if each.lens == lens for remark in each.remarks]
        yield Lead(
            label=f"Review: {lens}",
            note=f"{count(len(remarks), 'finding')} in {count(rounds, 'round')}",
            detail="; ".join(map(str, remarks)),
            to=transcript,
        )
    if merge := found.merge:
        label = f"Merge: {' + '.join(merge.tasks)}"
        yield Lead(label=label, note=merge.state, detail=merge.summary, to=transcript)


def _receipt(found: Explanation, page: ToPage) -> Iterator[Lead]:
    if not found.receipt:
        return
    if check := found.receipt.verifier:
        note = f"exited {check.exit_code} on {check.commit[:10]}"
        yield Lead(label=f"Check: {check.command}", note=note, to=page)
    cost = money(found.usd) + " + unknown" * bool(found.unpriced_calls)
    yield Lead(label=f"Cost: {cost}", note=found.receipt.owner, to=page)
