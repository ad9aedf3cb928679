"""Rewrites a run's work as one commit for each task, with the user's identity and signature."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from coase.delivery.applied import GREEN_TRAILER, RUN_TRAILER
from coase.delivery.conflicts import force_edits, rebase_preferring_draft
from coase.delivery.sync_points import SyncPoint
from coase.delivery.work import RunWork
from coase.git.porcelain import GitError
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.files import Edits, File
from coase.records.runs import USER
from coase.records.text import one_line, printable
from coase.trunk.draft import Draft

_TRAILER = re.compile(r"^Coase-\w+: .*\n?", re.MULTILINE)


Reword = Callable[[str], str]


@dataclass
class _TaskCommit:
    task: tuple[str, str] | None  # Its run and id. None for a commit of the user's.
    since: CommitSnapshot  # The trunk's commit that `edits` are made on.
    messages: list[str] = field(default_factory=list)
    edits: dict[str, File | None] = field(default_factory=dict)
    merged: str | None = None  # A commit that was taken in, and that the branch lacks.


def write_task_commits(
    work: RunWork,
    sync_point: SyncPoint,
    result: Draft,
    parent: str | None,
    message: str = "",
    reword: Reword = str,
) -> str:
    """Write commits that lead from `parent` to the result, and return the last.

    With a `message`, write a single commit. `reword` is applied to the text that agents wrote.
    """
    signing = work.git.try_run("config", "--type=bool", "commit.gpgSign") == "true"
    groups = [] if message else _group_by_task(work, sync_point.run_commit, parent)
    trees = _build_trees(work, result, groups)
    for number, (group, tree) in enumerate(trees, 1):
        text = message or _commit_message(work, group, reword, last=number == len(trees))
        options = [word for each in (parent, group.merged) if each for word in ("-p", each)]
        options += ["--gpg-sign"] if signing else []
        try:
            parent = work.git("commit-tree", *options, tree, input=text.encode())
        except GitError as error:
            raise CoaseError(f"{error}\n\nGit made no commit, and nothing has changed.") from error
    assert parent
    return parent


def _build_trees(
    work: RunWork, result: Draft, groups: list[_TaskCommit]
) -> list[tuple[_TaskCommit, str]]:
    batch, tip, onto, since = work.repository.batch(), result.base, result.base, None
    trees: list[tuple[_TaskCommit, str]] = []
    for group in groups:
        if group.since is not since:
            since, onto = group.since, tip
        moved = rebase_preferring_draft(work.git, Draft(since, group.edits), onto)
        edits = {path: moved.file(path) for path in (*group.edits, *moved.edits)}
        draft = force_edits(Draft(tip), edits)
        if draft.edits or group.merged:
            tip = batch.commit(tip, draft.edits, "")
            trees.append((group, tip.tree))
    if rest := result.differences(Draft(tip)):  # Merging in steps need not equal merging at once.
        last = trees.pop()[0] if trees else _TaskCommit(None, tip, [f"Apply run {work.state.run}"])
        trees.append((last, batch.commit(tip, rest, "").tree))
    batch.write("apply")
    batch.release()
    return trees


def _group_by_task(work: RunWork, since: CommitSnapshot, target: str | None) -> list[_TaskCommit]:
    """Group the commits by task. A task gets a new group if another touched its files since.

    No group spans a commit that is not the work: an intake, or a later run's included changes.
    """
    chain = work.chain
    landings = ((run, each) for run in chain.runs for each in run.landings.oldest_first())
    # The exam's commits stay apart from Coase's others, which may come before any work.
    tasks = {
        each.commit: (run.run, each.task, each.kind == "exam")
        for run, each in landings
        if each.changed
    }
    groups: list[_TaskCommit] = []
    by_task: dict[tuple[str, str, bool], int] = {}
    by_path: dict[str, int] = {}
    for commit, message, edits in _commits_since(work, since):
        if commit in chain.intakes or commit in chain.later_changes:
            merged = chain.intakes.get(commit)
            if merged and not (target and work.repository.is_ancestor(merged, target)):
                before, subject = work.snapshot(f"{commit}^"), f"Merge commit {merged[:8]}"
                groups.append(_TaskCommit(None, before, [subject], dict(edits), merged))
            since, by_task = work.snapshot(commit), {}
            continue
        run, task, _ = key = tasks.get(commit, ("", USER, False))
        at = by_task.get(key) if task != USER else None
        if at is None or any(by_path.get(path, at) > at for path in edits):
            at = by_task[key] = len(groups)
            groups.append(_TaskCommit(None if task == USER else (run, task), since))
        text = message if task == USER else _TRAILER.sub("", message)
        groups[at].messages.append(printable(text).strip())
        groups[at].edits.update(edits)
        by_path.update(dict.fromkeys(edits, at))
    return groups


def _commits_since(work: RunWork, since: CommitSnapshot) -> Iterator[tuple[str, str, Edits]]:
    """Yields each commit's id, message and edits, with no trace of those that the user dropped."""
    own, removals = work.user_commits, dict[str, Draft]()
    dropped = {id: each for each in (*work.chain.earlier_commits, own) for id in each.dropped}
    landings = {id: commits.landings[id] for id, commits in dropped.items()}
    additions = {each.commit: id for id in dropped for each in landings[id][::2] if each.changed}
    undos = {each.commit: id for id in dropped for each in landings[id][1::2]}
    options = ("--first-parent", "--reverse", "--no-show-signature", "--format=%H %P%n%B")
    for entry in work.git.fields("log", *options, f"{since.commit}..{work.end.commit}", "--"):
        ids, _, message = entry.partition("\n")
        commit, parent, *merged = ids.split()
        if id := additions.get(commit):
            removals[id] = dropped[id].removal(id).draft
            continue
        edits = dict(work.snapshot(commit).edits_since(work.snapshot(parent)))
        if not merged:
            for removal in removals.values():
                without = rebase_preferring_draft(work.git, removal, work.snapshot(commit)).edits
                edits |= {path: without[path] for path in edits if path in without}
        removals.pop(undos.get(commit, ""), None)
        yield commit, own.message(merged[0]) if merged else message, edits


def _commit_message(work: RunWork, group: _TaskCommit, reword: Reword, *, last: bool) -> str:
    run, task = group.task or ("", "")
    progress = next((each.tasks.get(task) for each in work.chain.runs if each.run == run), None)
    text = group.messages[-1]
    if len(group.messages) > 1:
        subjects = list(dict.fromkeys(each.partition("\n")[0] for each in group.messages))
        title = one_line(progress.task.title, None) if progress else subjects.pop(0)
        text = "\n".join([title, "", *(f"- {subject}" for subject in subjects)]).strip()
    text = reword(text) if task else text
    trailers = {
        RUN_TRAILER: work.state.run if last else run,
        "Coase-Task": task,
        "Coase-Model": progress and progress.receipt and progress.receipt.owner,
        GREEN_TRAILER: last and work.end.commit,
    }
    lines = [f"{key}: {value}" for key, value in trailers.items() if value]
    return "\n".join([text, "", *lines]).strip() + "\n"
