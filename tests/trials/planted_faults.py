"""Plants faults in the result of a repository's latest run, and sees what each lens catches.

python -m tests.trials.planted_faults exam|reviews REPOSITORY PATCHES

PATCHES is a folder with a `.patch` file for each fault. `exam` tries them one at a time. `reviews`
plants them all, repeats the run with scripted authors who hand in the faulty files, and prints what
the reviewers of the repository's coase.toml find.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import tomlkit

from coase.config.places import Places
from coase.journal.state import RunState
from coase.journal.store import Journal
from tests.support.model_server import ModelServer
from tests.support.repositories import git
from tests.support.scripts import Scripts, call, configuration, delegate, write
from tests.support.shell import Shell


def latest_run(root):
    with Journal(Places.around(root).journal) as journal:
        return RunState.read(journal, journal.find(None))


def clone(root, commit, folder):
    git(root, "clone", "--quiet", "--shared", "--no-checkout", ".", str(folder))
    git(folder, "checkout", "--quiet", "-B", "main", commit)
    return folder


def passes(command, folder):
    # Cached bytecode can outlive a patch that keeps a file's size and second.
    script = f"export PYTHONDONTWRITEBYTECODE=1; {command}"
    return not subprocess.run(script, shell=True, cwd=folder, capture_output=True).returncode


def try_the_exam(root, patches, scratch):
    state = latest_run(root)
    tree, checks = clone(root, state.green, scratch / "tree"), state.exam.standing
    assert all(passes(each.check.command, tree) for each in checks), "right work fails the exam"
    for patch in patches:
        git(tree, "apply", str(patch))
        caught = next((each.id for each in checks if not passes(each.check.command, tree)), None)
        git(tree, "rm", "--quiet", *state.exam.published)
        is_hidden = passes(state.verify, tree)
        yield {"fault": patch.stem, "passes_own_tests": is_hidden, "caught_by": caught}
        git(tree, "reset", "--quiet", "--hard")


def try_the_reviews(root, patches, scratch):
    state = latest_run(root)
    faulty = clone(root, state.green, scratch / "faulty")
    for patch in patches:
        git(faulty, "apply", "--unidiff-zero", "-C1", str(patch))
    scripts, project = scripted_authors(state, faulty), clone(root, state.base, scratch / "project")
    theirs = tomlkit.parse((root / "coase.toml").read_text()).unwrap()
    reviewers = theirs["models"]["reviewers"]
    with ModelServer(scripts.answer) as server, Shell(project, scratch) as shell:
        lenses = {"lenses": ["transcript", "output", "codebase"], "rounds": 1}
        settings = configuration(server.url, run={"verify": "true"}, review=lenses)
        settings["models"]["reviewers"] = reviewers
        settings["endpoints"] |= {name: theirs["endpoints"][name] for name in reviewers}
        (project / "coase.toml").write_text(tomlkit.dumps(settings))
        spec = [each.path for each in state.start.documents]
        subprocess.run(["coase", "run", *spec], cwd=project, env=shell.environ, stdout=sys.stderr)
    for review in latest_run(project).reviews:
        yield {"lens": review.lens, "task": review.task, "findings": [*map(str, review.remarks)]}


def scripted_authors(state, faulty):
    """The run's plan again. Each file is written once, by the first task that changed it."""
    scripts, plan, written = Scripts(), [], set()
    for each in (each for each in state.tasks.values() if state.work_of(each.id)):
        paths = [p for p in each.receipt.changed if p not in written and (faulty / p).exists()]
        written.update(paths)
        if paths:
            plan.append(each.task.model_dump(include={"id", "title", "brief", "scope", "covers"}))
            finish = call("finish", summary=each.receipt.summary)
            scripts[f"worker:{each.id}"] = [
                [write(p, (faulty / p).read_text()) for p in paths],
                finish,
            ]
    scripts["planner:root"] = [delegate(*plan), call("finish", summary="Done.")]
    return scripts


if __name__ == "__main__":
    lens, repository, folder = sys.argv[1:]
    trial = {"exam": try_the_exam, "reviews": try_the_reviews}[lens]
    faults = sorted(Path(folder).resolve().glob("*.patch"))
    with tempfile.TemporaryDirectory() as temporary:
        for result in trial(Path(repository).resolve(), faults, Path(temporary)):
            print(json.dumps(result), flush=True)
