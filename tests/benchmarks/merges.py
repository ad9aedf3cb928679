"""Replay the merges of any repositories, and compare each file with what its authors committed.

    python -m tests.benchmarks.merges REPOSITORY... [--keep FOLDER]

Every file that both parents changed is merged by `git merge-file` and by Coase. `--keep` saves
each version of the files that deserve reading: those that differ, and those that only git merges.
"""

import argparse
import json
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from coase.syntax.languages import language_for
from coase.syntax.merging.files import FileConflict, Merged, merge_file

SIDES = ("base", "ours", "theirs")
WORTH_READING = ("resolved_different", "clean_unlike_git", "clean_refused")
TOKEN = re.compile(rb"\w+|[^\w\s,]")


@dataclass(frozen=True)
class Case:
    commit: str
    path: str
    base: bytes
    ours: bytes
    theirs: bytes
    authors: bytes


def git(repository: Path, *arguments: str, check: bool = True) -> bytes:
    command = ["git", "-C", str(repository), *arguments]
    return subprocess.run(command, capture_output=True, check=check).stdout


def edited_blobs(repository: Path, base: str, commit: str) -> dict[str, tuple[str, str]]:
    """The old and new blob of each regular file that was edited in place."""
    output = git(repository, "diff-tree", "-r", "-z", "--diff-filter=M", base, commit)
    fields = output.decode(errors="surrogateescape").split("\0")
    rows = zip(map(str.split, fields[::2]), fields[1::2], strict=False)
    return {path: (row[2], row[3]) for row, path in rows if row[1].startswith("100")}


def cases(repository: Path) -> Iterator[Case]:
    merges = git(repository, "rev-list", "--all", "--parents", "--merges", "--max-parents=2")
    seen = set()
    for commit, first, second in map(str.split, merges.decode().splitlines()):
        bases = git(repository, "merge-base", "--all", first, second, check=False).decode().split()
        if len(bases) != 1 or bases[0] in (first, second):
            continue
        ours, theirs = (
            edited_blobs(repository, bases[0], first),
            edited_blobs(repository, bases[0], second),
        )
        for path in sorted(ours.keys() & theirs.keys()):
            blobs = (*ours[path], theirs[path][1])
            if len(set(blobs)) == len(SIDES) and blobs not in seen:
                seen.add(blobs)
                names = (*blobs, f"{commit}:{path}")
                contents = [
                    git(repository, "cat-file", "blob", name, check=False) for name in names
                ]
                if all(contents):  # The merge may have deleted or renamed it.
                    yield Case(commit, path, *contents)


def merged_by_git(case: Case) -> bytes | None:
    with tempfile.TemporaryDirectory() as folder:
        for side in SIDES:
            Path(folder, side).write_bytes(getattr(case, side))
        command = ["git", "merge-file", "-p", "ours", "base", "theirs"]
        done = subprocess.run(command, cwd=folder, capture_output=True, check=False)
    return done.stdout if done.returncode == 0 else None


def same_tokens(one: bytes, other: bytes) -> bool:
    """Equal apart from order, white space and the commas that order moves."""
    return Counter(TOKEN.findall(one)) == Counter(TOKEN.findall(other))


def verdict(case: Case, by_git: bytes | None, outcome: Merged | FileConflict) -> str:
    if isinstance(outcome, FileConflict):
        return "unresolved" if by_git is None else "clean_refused"
    if by_git is not None:
        return "clean_like_git" if outcome.content == by_git else "clean_unlike_git"
    return "resolved_equal" if same_tokens(outcome.content, case.authors) else "resolved_different"


def save_versions(folder: Path, case: Case, outcome: Merged | FileConflict) -> None:
    folder /= f"{case.commit[:10]}-{case.path.replace('/', '-')}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*SIDES, "authors"):
        (folder / name).write_bytes(getattr(case, name))
    result = outcome.content if isinstance(outcome, Merged) else outcome.marked
    (folder / "coase").write_bytes(result or b"")


def replay(repository: Path, folder: Path | None) -> Counter[str]:
    counts: Counter[str] = Counter()
    seconds = []
    for case in cases(repository):
        by_git = merged_by_git(case)
        started = time.thread_time()
        outcome = merge_file(case.path, case.base, case.ours, case.theirs)
        seconds.append(time.thread_time() - started)
        kind = verdict(case, by_git, outcome)
        counts.update(["files", kind])
        if by_git is None:
            counts["conflicts"] += 1
            counts["conflicts_with_grammar"] += language_for(case.path) is not None
            counts["resolved"] += isinstance(outcome, Merged)
        if kind in WORTH_READING:
            detail = outcome.method if isinstance(outcome, Merged) else outcome.reason
            print(f"{kind}: {case.commit[:10]} {case.path} ({detail})")
            if folder:
                save_versions(folder / kind, case, outcome)
    print(f"{repository}: {dict(sorted(counts.items()))}")
    if seconds:
        print(f"CPU a file: median {median(seconds) * 1000:.2f} ms, most {max(seconds):.2f} s")
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    for repository in arguments.repositories:
        if not git(repository, "rev-parse", "--git-dir", check=False):
            parser.error(f"{repository} is not a git repository")
    total = sum(
        (replay(each, arguments.save_versions) for each in arguments.repositories), Counter[str]()
    )
    always = dict.fromkeys(("conflicts", "resolved", "resolved_equal", "resolved_different"), 0)
    print(json.dumps(always | total))


if __name__ == "__main__":
    main()
