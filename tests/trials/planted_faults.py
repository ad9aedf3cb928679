"""Measures what the exam and the reviews catch, on faults planted in the result of a run.

python -m tests.trials.planted_faults mark REPOSITORY PATCHES
python -m tests.trials.planted_faults replay REPOSITORY FOLDER LENS,... [PATCHES]

PATCHES is a folder with a `.patch` file for each fault. `mark` tries them, one at a time, on the
exam of the repository's latest run. `replay` repeats that run in a new FOLDER, with scripted
authors who hand in its final files, and with the lenses on the models of its coase.toml. So a
lens can be tried again on the same work, as it is or with all the faults in it.
"""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import tomlkit

from coase.config.places import Places
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.journal.transcript import Transcript
from coase.models.messages import calls_in
from coase.records.tasks import ROOT
from tests.support.model_server import ModelServer
from tests.support.repositories import git
from tests.support.scripts import Scripts, call, configuration, delegate, write
from tests.support.shell import COASE, Shell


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


def mark(root, patches, scratch):
    state = latest_run(root)
    tree, checks = clone(root, state.green, scratch / "tree"), state.exam.standing
    assert all(passes(each.check.command, tree) for each in checks), "right work fails the exam"
    for patch in patches:
        git(tree, "apply", str(patch))
        caught = next((each.id for each in checks if not passes(each.check.command, tree)), None)
        yield {"fault": patch.stem, "caught_by": caught}
        git(tree, "reset", "--quiet", "--hard")


def replay(root, folder, lenses, patches, scratch):
    state = latest_run(root)
    work, project = clone(root, state.green, scratch / "work"), clone(root, state.base, folder)
    for patch in patches:
        git(work, "apply", "--unidiff-zero", "-C0", str(patch))
    scripts = scripted_authors(root, state, work, must_build=not patches)
    theirs = tomlkit.parse((root / "coase.toml").read_text()).unwrap()
    models = {role: theirs["models"][role] for role in ("reviewers", "examiner")}
    with ModelServer(scripts.answer) as server, Shell(project, scratch) as shell:
        # Faults that each pass the authors' tests alone may fail them together.
        run = {"verify": "true" if patches else state.verify}
        review = {"lenses": lenses, "rounds": 1}
        settings = configuration(server.url, run=run, review=review, models=models)
        for name in (models["examiner"], *models["reviewers"]):
            settings["endpoints"][name] = theirs["endpoints"][name]
        (project / "coase.toml").write_text(tomlkit.dumps(settings))
        spec = [each.path for each in state.start.documents]
        coase = partial(subprocess.run, cwd=project, env=shell.environ, stdout=sys.stderr)
        coase([*COASE, "run", *spec])
        while held := [
            t.id for t in latest_run(project).tasks.values() if t.state == "needs_review"
        ]:
            coase([*COASE, "approve", held[0]])
            coase([*COASE, "resume"])
    for each in latest_run(project).reviews:
        yield {"lens": each.lens, "task": each.task, "findings": [*map(str, each.remarks)]}


def scripted_authors(root, state, work, *, must_build):
    """The run's decisions and plan again. The last task that changed a file writes it.

    The parts may not build alone, so with `must_build` every task writes every file.
    """
    scripts, plan = Scripts(), []
    tasks = [each for each in state.tasks.values() if state.work_of(each.id)]
    writers = {path: each.id for each in tasks for path in each.receipt.changed}
    for each in tasks:
        paths = [path for path, writer in writers.items() if must_build or writer == each.id]
        files = [write(path, (work / path).read_text()) for path in paths]
        scripts[f"worker:{each.id}"] = [files, call("finish", summary=each.receipt.summary)]
        fields = each.task.model_dump(include={"id", "title", "brief", "covers"})
        plan.append(fields | {"scope": ["**"], "check": "true", "after": [t["id"] for t in plan]})
    with Journal(Places.around(root).journal) as journal:
        messages = Transcript.read(journal, state.run, ROOT).messages
    calls = (each for message in messages for each in calls_in(message))
    decisions = [call("decide", **json.loads(c.arguments)) for c in calls if c.name == "decide"]
    finish = call("finish", summary="Done.", set_aside=state.set_aside)
    scripts["planner:root"] = lambda turn: finish if turn.step else [*decisions, delegate(*plan)]
    return scripts


def patches_in(folder):
    return sorted(Path(folder).resolve().glob("*.patch"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        match sys.argv[1:]:
            case ["mark", repository, faults]:
                results = mark(Path(repository).resolve(), patches_in(faults), Path(temporary))
            case ["replay", repository, folder, lenses, *faults]:
                folders = Path(repository).resolve(), Path(folder).resolve()
                planted = [patch for each in faults for patch in patches_in(each)]
                results = replay(*folders, lenses.split(","), planted, Path(temporary))
            case _:
                sys.exit(__doc__)
        for result in results:
            print(json.dumps(result), flush=True)
