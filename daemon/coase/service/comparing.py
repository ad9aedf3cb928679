"""Two versions of some files, for an editor to show side by side."""

from collections.abc import Iterable

from coase.api.enquiries import Comparison, FileChange
from coase.delivery.work import RunWork
from coase.git.snapshot import CommitSnapshot
from coase.journal.state import RunState
from coase.records.errors import CoaseError
from coase.records.runs import Merge
from coase.records.text import decode

_MOST_BYTES = 8_000_000  # Of one comparison.


def diff(work: RunWork) -> Comparison:
    return _compare(f"Run {work.state.run}", work.snapshot(work.state.base), work.end)


def sides(work: RunWork, id: str) -> Comparison:
    merge = _merge(work.state, id)
    title = f"{merge.path}: {', '.join(merge.tasks[:-1]) or 'the trunk'} ↔ {merge.tasks[-1]}"
    return _compare(title, work.snapshot(merge.ours), work.snapshot(merge.theirs), [merge.path])


def reversal(work: RunWork, id: str) -> Comparison:
    landing = work.state.landings.get(_merge(work.state, id).change)
    if landing is None:
        raise CoaseError(f"Merge {id} has not landed, so there is nothing to take out.")
    return _compare(
        f"Undo merge {id}", work.snapshot(landing.commit), work.snapshot(landing.parent)
    )


def _merge(state: RunState, id: str) -> Merge:
    if id not in state.merges:
        raise CoaseError(f"Run {state.run} has no merge `{id}`.")
    return state.merges[id]


def _compare(
    title: str, old: CommitSnapshot, new: CommitSnapshot, paths: Iterable[str] | None = None
) -> Comparison:
    files, omitted, room = [], [], _MOST_BYTES
    for path in paths or sorted(new.changed_since(old)):
        versions = old.file(path), new.file(path)
        size = sum(len(file.content) for file in versions if file)
        texts = [file and decode(file.content) for file in versions]
        if size > room or any(
            file and not text for file, text in zip(versions, texts, strict=True)
        ):
            omitted.append(path)
        else:
            room -= size
            before, after = (text.text if text else None for text in texts)
            files.append(FileChange(path=path, before=before, after=after))
    return Comparison(title=title, files=tuple(files), omitted=tuple(omitted))
