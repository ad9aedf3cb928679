"""A spec's sections: how each stands, its tasks and its code, and what a rebuild would do."""

from collections.abc import Collection, Sequence

from coase.api import source_map as ask
from coase.api.lifetime import greet
from coase.api.source_map import Lead, Leads, Outlook, SpecCoverage, ToLine, ToPage, Version
from coase.config.places import Places
from coase.git.repository import Repository
from coase.journal.state import ORPHANED
from coase.journal.store import Journal
from coase.records.amounts import money
from coase.records.runs import Document
from coase.reports.builds import NothingToDo, plan_rebuild, runs_with_documents
from coase.reports.coverage import CoverageIndex, SectionOutcome
from coase.reports.task_lines import TaskLines
from coase.spec.sections import Section, Spec


def coverage(places: Places, journal: Journal, paths: Collection[str]) -> ask.Coverage:
    accounts = _accounts(places, journal, paths)
    specs = {path: _of_document(accounts, path) for path in paths if path in accounts.known}
    return ask.Coverage(specs=specs)


def outlook(places: Places, journal: Journal, documents: Sequence[Document]) -> Outlook:
    try:
        rebuild = plan_rebuild(Repository(places.root), journal, documents)
    except NothingToDo as reason:
        return Outlook(needless=str(reason))
    sections = Spec(documents).sections
    return Outlook(
        changed=tuple(sections[id].title for id in rebuild.sections if id in rebuild.files),
        unbuilt=tuple(sections[id].title for id in rebuild.sections if id not in rebuild.files),
        removed=rebuild.removed,
    )


def tasks(places: Places, journal: Journal, enquiry: ask.AskTasks) -> Leads:
    history = _accounts(places, journal, [enquiry.path]).history((enquiry.path, enquiry.section))
    leads = tuple(
        Lead(
            label=each.task.title,
            note=f"{each.state.replace('_', ' ')}, {money(each.usd)}, run {account.state.run}",
            detail=(each.receipt and (each.receipt.blocker or each.receipt.summary)) or "",
            to=ToPage(
                run=account.state.run,
                task=each.id,
                page="transcript" if each.attempting else "receipt",
            ),
        )
        for account in reversed(history)
        for each in account.tasks
    )
    if leads:
        return Leads(title=f"Tasks for {history[-1].section.title}", leads=leads)
    return Leads(title="No task covers this section.")


def code(places: Places, journal: Journal, enquiry: ask.AskCode) -> Leads:
    accounts, key = _accounts(places, journal, [enquiry.path]), (enquiry.path, enquiry.section)
    products, history = TaskLines(Repository(places.root), enquiry.unsaved), accounts.history(key)
    for account in history:
        products.add(account.state, {each.id for each in account.tasks})
    leads = tuple(
        Lead(
            label=f"{each.path}:{each.first}" + f"-{each.last}" * (each.last > each.first),
            note=each.task.title,
            detail=each.opening,
            to=ToLine(path=each.path, line=each.first),
        )
        for each in products.ranges()
    )
    if leads:
        return Leads(title=f"Code for {history[-1].section.title}", leads=leads)
    attempt = accounts.attempted.get(key)
    elsewhere = f" What has landed is on {attempt.state.branch}." if attempt else ""
    return Leads(title=f"The workspace has no line that was built from this section.{elsewhere}")


def _accounts(places: Places, journal: Journal, paths: Collection[str]) -> CoverageIndex:
    states = runs_with_documents(journal, paths)
    if (running := [each for each in states if each.phase == "running"]) and not greet(places):
        for state in running:
            state.apply_ending(ORPHANED)
    return CoverageIndex(Repository(places.root), states)


def _of_document(accounts: CoverageIndex, path: str) -> SpecCoverage:
    return SpecCoverage(
        built={
            key[1]: _version(section, accounts.builds_of(key))
            for key, section in accounts.built.items()
            if key[0] == path
        },
        attempted={
            key[1]: _version(account.section, accounts.history(key))
            for key, account in accounts.attempted.items()
            if key[0] == path
        },
        known=tuple(accounts.known[path]),
    )


def _version(section: Section, history: Sequence[SectionOutcome]) -> Version:
    doers = [each for account in history for each in account.tasks]
    receipts = (receipt for each in doers if each.on_trunk for receipt in each.receipts)
    return Version(
        title=section.title,
        body=section.body,
        run=history[-1].state.run,
        standing=history[-1].standing,
        reason=history[-1].reason,
        tasks=len(doers),
        files=len({path for receipt in receipts for path in receipt.changed}),
    )
