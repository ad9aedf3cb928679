"""A run's work as one commit for each task, under the user's identity and signature."""

import re
from dataclasses import dataclass, field

from coase.delivery.conflicts import force_edits, rebase_preferring_draft
from coase.delivery.work import GREEN_TRAILER, RUN_TRAILER, RunWork
from coase.git.porcelain import GitError
from coase.git.snapshot import CommitSnapshot
from coase.records.errors import CoaseError
from coase.records.files import File
from coase.records.runs import USER
from coase.records.text import printable
from coase.trunk.draft import Draft

_TRAILER = re.compile(r"^Coase-\w+: .*\n?", re.MULTILINE)


@dataclass
class _Step:
    task: str | None  # None for a commit of the user's.
    messages: list[str] = field(default_factory=list)
    edits: dict[str, File | None] = field(default_factory=dict)


def rewrite(
    work: RunWork,
    since: CommitSnapshot,
    result: Draft,
    parent: str | None,
    message: str | None = None,
) -> str:
    """The last of new commits from `parent` to the result. Given a message, it is the only one."""
    signing = work.git.try_run("config", "--type=bool", "commit.gpgSign") == "true"
    trees = _trees(work, since, result, [] if message else _steps(work, since))
    for number, (step, tree) in enumerate(trees, 1):
        text = message or _message(work, step, last=number == len(trees))
        options = [*(["-p", parent] if parent else []), *(["--gpg-sign"] if signing else [])]
        try:
            parent = work.git("commit-tree", *options, tree, input=text.encode())
        except GitError as error:
            raise CoaseError(f"{error}\n\nGit made no commit, and nothing has changed.") from error
    assert parent
    return parent


def _trees(
    work: RunWork, since: CommitSnapshot, result: Draft, steps: list[_Step]
) -> list[tuple[_Step, str]]:
    batch, tip = work.repository.batch(), result.base
    trees: list[tuple[_Step, str]] = []
    for step in steps:
        moved = rebase_preferring_draft(work.git, Draft(since, step.edits), result.base)
        draft = force_edits(
            Draft(tip), {path: moved.file(path) for path in (*step.edits, *moved.edits)}
        )
        if draft.edits:
            tip = batch.commit(tip, draft.edits, "")
            trees.append((step, tip.tree))
    if rest := result.differences(Draft(tip)):  # Merging in steps need not equal merging at once.
        last = trees.pop()[0] if trees else _Step(None, [f"Apply run {work.state.run}"])
        trees.append((last, batch.commit(tip, rest, "").tree))
    batch.write("apply")
    batch.release()
    return trees


def _steps(work: RunWork, since: CommitSnapshot) -> list[_Step]:
    """A task's later change joins its earlier one, unless another has touched those files since."""
    tasks = {each.commit: each.task for each in work.state.landings.oldest_first() if each.changed}
    steps: list[_Step] = []
    by_task: dict[str, int] = {}
    by_path: dict[str, int] = {}
    options = ("--first-parent", "--reverse", "--no-show-signature", "--format=%H %P%n%B")
    for entry in work.git.fields("log", *options, f"{since.commit}..{work.end.commit}", "--"):
        ids, _, message = entry.partition("\n")
        commit, parent, *_ = ids.split()
        edits = work.snapshot(commit).edits_since(work.snapshot(parent))
        task = tasks.get(commit, USER)
        at = by_task.get(task) if task != USER else None
        if at is None or any(by_path.get(path, at) > at for path in edits):
            at = by_task[task] = len(steps)
            steps.append(_Step(None if task == USER else task))
        text = message if task == USER else _TRAILER.sub("", message)
        steps[at].messages.append(printable(text).strip())
        steps[at].edits.update(edits)
        by_path.update(dict.fromkeys(edits, at))
    return steps


def _message(work: RunWork, step: _Step, *, last: bool) -> str:
    text, progress = step.messages[-1], work.state.tasks.get(step.task or "")
    if len(step.messages) > 1:
        subjects = dict.fromkeys(each.partition("\n")[0] for each in step.messages)
        title = " ".join(printable(progress.task.title).split()) if progress else step.task
        text = f"{title}\n\n" + "\n".join(f"- {subject}" for subject in subjects)
    trailers = {
        RUN_TRAILER: (step.task or last) and work.state.run,
        "Coase-Task": step.task,
        "Coase-Model": progress and progress.receipt and progress.receipt.owner,
        GREEN_TRAILER: last and work.end.commit,
    }
    lines = [f"{key}: {value}" for key, value in trailers.items() if value]
    return "\n".join([text, "", *lines]).strip() + "\n"
