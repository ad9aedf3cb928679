"""Take clones of real repositories from `coase init` to a verified run, with a scripted model.

python -m tests.trials.repositories FOLDER [NAME...]

Each clone is copied first. Beside it, NAME.toml may hold the settings that its user would add to
coase.toml, and `flags` for the run. NAME.task may hold the files that the one worker writes.
"""

import json
import shutil
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

import tomlkit

from coase.config.loading import overlay
from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from tests.support.model_server import ModelServer
from tests.support.repositories import git
from tests.support.scripts import FINISH, Scripts, configuration, rewrite, task
from tests.support.shell import Shell


def task_files(folder):
    paths = filter(Path.is_file, folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def coase(shell, *arguments):
    """Returns standard output. Progress and errors go to this process's standard error."""
    with shell.start(*arguments, stderr=None) as process:
        return process.communicate()[0]


def count_tests(places, run):
    """Counts the tests that the check named on the base, by their status."""
    with Journal(places.journal) as journal:
        state = Ledger(journal, run).state
    tests = state.base_results[state.verify].tests if state.verify else {}
    print("For instance:", *list(tests)[:: len(tests) // 5 + 1], sep="\n  ", file=sys.stderr)
    return ", ".join(f"{n:,} {status}" for status, n in Counter(tests.values()).most_common())


def try_clone(clone, scratch):
    """Returns the cells of the clone's row."""
    root = shutil.copytree(clone, scratch / clone.name, symlinks=True)
    (root / "SPEC.md").write_text("Add what the task's brief says.\n")
    files = task_files(clone.with_name(f"{clone.name}.task")) or {"NOTE.md": "A note.\n"}
    settings_file = clone.with_name(f"{clone.name}.toml")
    added = tomllib.loads(settings_file.read_text()) if settings_file.exists() else {}
    flags = added.pop("flags", [])

    scripts = Scripts()
    scripts.plan(task("add", *files))
    scripts["worker"] = [*(rewrite(*each) for each in files.items()), FINISH]
    with ModelServer(scripts.answer) as server, Shell(root, scratch) as shell:
        # In the user's own file, the endpoint and the sandbox's settings need no consent.
        own = configuration(server.url, sandbox=added.pop("sandbox", {}))
        (scratch / "config/coase").mkdir(parents=True)
        (scratch / "config/coase/config.toml").write_text(tomlkit.dumps(own))
        shell.coase("init")
        detected = tomllib.loads((root / "coase.toml").read_text())
        (root / "coase.toml").write_text(tomlkit.dumps(overlay(detected, added)))
        print(coase(shell, "doctor"), file=sys.stderr)
        status = json.loads(coase(shell, "run", "SPEC.md", "--json", *flags) or "{}")
    return (
        clone.name,
        git(root, "rev-parse", "--short=8", "HEAD"),
        f"`{detected['run'].get('verify')}`",
        count_tests(shell.places, status["run"]) if status.get("run") else "",
        status.get("state", "not started"),
        " ".join(each["text"] for each in status.get("caveats", ())),
    )


def main(folder, *names):
    folder = Path(folder).resolve()
    for name in names or sorted(each.parent.name for each in folder.glob("*/.git")):
        with tempfile.TemporaryDirectory() as scratch:
            print("|", " | ".join(try_clone(folder / name, Path(scratch))), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
