"""Kill a run with SIGKILL at random points, and see that it ends as an undisturbed one does.

python -m tests.trials.crashes [KILLS] [SEED]

Few of those points are in the exam, so one more run is killed before and after each of its events.
"""

import collections
import contextlib
import itertools
import json
import multiprocessing
import random
import signal
import sys
import tempfile
from pathlib import Path

import psutil
import tomlkit

from coase.config.places import Places
from coase.journal.state import RunState
from coase.journal.store import Journal
from coase.records.exam import ExamEvent
from coase.reports.exam import section_statuses
from tests.support import every_role
from tests.support.model_server import ModelServer
from tests.support.repositories import assert_sound, git, make_repository
from tests.support.scripts import configuration
from tests.support.shell import eventually

_WRITES_BETWEEN_KILLS = 60  # An undisturbed run makes about 400.
_NEVER = itertools.repeat((0, 0))


def _live(*arguments):
    from tests.support.killed_daemon import (
        live,  # Already loaded, in the process that forks this one.
    )

    live(*arguments)


class Trial:
    def __init__(self, folder):
        self.root = folder / "project"
        self.kills = 0
        self._environ = {f"XDG_{kind}_HOME": str(folder / kind) for kind in ("CONFIG", "CACHE")}
        self._folder = folder

    def run(self, dooms=_NEVER):
        """Returns the run's final files. `dooms` has each life's arguments to `DoomedJournal`."""
        scripts, in_flight = every_role.make_scripts(), 0
        with ModelServer(scripts.answer) as server:
            settings = tomlkit.dumps(configuration(server.url, **every_role.SETTINGS))
            make_repository(self.root, {"coase.toml": settings, **every_role.FILES})
            acknowledged = set()
            while self._was_killed(next(dooms)):
                self.kills += 1
                eventually(lambda: not self._leftover_processes())
                refs = git(
                    self.root, "for-each-ref", "--format=%(objectname)", "refs/coase/*/trunk"
                )
                acknowledged.update(refs.split())
                in_flight += len(state.cost.in_flight) if (state := self._state()) else 0
            scripts.over.set()
        state = self._state()
        assert state.phase == "verified", state.detail
        assert acknowledged <= set(git(self.root, "rev-list", state.branch).split())
        assert state.cost.usd >= server.spent(1, 5) - 1e-9
        self._assert_nothing_twice(state, scripts, in_flight)
        assert_sound(self.root)
        files = self._files(state)
        self._assert_examined_once(state, files)
        return files

    def _was_killed(self, doom):
        forks = multiprocessing.get_context("forkserver")
        forks.set_forkserver_preload(["tests.support.killed_daemon"])
        process = forks.Process(target=_live, args=(self.root, self._environ, *doom))
        process.start()
        process.join(150)
        status = process.exitcode
        process.kill()
        assert status in (0, -signal.SIGKILL), f"the run in {self.root} ended with {status}"
        return status != 0

    def _leftover_processes(self):
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if str(self._folder) in " ".join([*process.cmdline(), process.cwd()]):
                    found.append(process)
        return found

    def _state(self):
        with Journal(Places.around(self.root).journal) as journal:
            return RunState.read(journal, journal.find(None)) if journal.runs() else None

    def _assert_nothing_twice(self, state, scripts, in_flight):
        assert all(len(state.work_of(task)) <= 1 for task in state.tasks)
        assert (len(state.merges), len(state.breakages)) == (1, 1)
        requests = collections.Counter(json.dumps(each.request) for each in scripts.turns)
        # A reply is journalled just after its cost, so one more call may be caught in between.
        assert requests.total() - len(requests) <= in_flight + self.kills

    def _assert_examined_once(self, state, files):
        """No test is lost, no examiner is started twice, and no marking is repeated."""
        assert every_role.EXAM.items() <= files.items()
        assert [each.state for each in section_statuses(state)] == ["proven"]
        assert list(state.exam.examiners) == ["exam-1", "exam-3"]
        checks = state.exam.checks.values()
        assert [(len(each.disputes), len(each.rulings)) for each in checks if each.disputes] == [
            (1, 1)
        ]
        assert {each.id: [mark.passed for mark in each.marks] for each in checks} == {
            "exam-1.1": [False, True],  # It fails, and passes once the work is fixed.
            "exam-1.2": [False, True, True],  # It is also marked when it has been corrected.
            "exam-1.3": [True, True],
            "exam-3.1": [True],
        }

    def _files(self, state):
        paths = git(self.root, "ls-tree", "-r", "--name-only", state.branch).splitlines()
        texts = {path: git(self.root, "show", f"{state.branch}:{path}") for path in paths}
        del texts["coase.toml"]
        return {path: text.replace(state.run, "RUN") for path, text in texts.items()}


def _at_random(rng):
    while True:
        yield rng.randint(1, _WRITES_BETWEEN_KILLS), rng.choice([-1, 0, rng.uniform(0, 0.05)])


def try_exam_crashes(folder, expected):
    trial = Trial(folder / "exam")
    assert trial.run(itertools.cycle([(1, -1, ExamEvent), (1, 0, ExamEvent)])) == expected
    return trial.kills


def try_crashes(folder, kills, seed):
    expected = Trial(folder / "undisturbed").run()
    rng, done, runs = random.Random(seed), 0, 0
    while done < kills:
        trial = Trial(folder / f"run-{runs}")
        files = trial.run(_at_random(rng))
        differences = {path for path, _ in files.items() ^ expected.items()}
        assert not differences, f"{trial.root} differs in {differences}"
        done, runs = done + trial.kills, runs + 1
    return {"kills": done, "runs": runs, "files": expected}


if __name__ == "__main__":
    kills, seed = [*map(int, sys.argv[1:]), *(200, 0)[len(sys.argv) - 1 :]]
    with tempfile.TemporaryDirectory() as scratch:
        result = try_crashes(Path(scratch), kills, seed)
        result["exam_kills"] = try_exam_crashes(Path(scratch), result.pop("files"))
    print(json.dumps(result))
