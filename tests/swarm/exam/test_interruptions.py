"""A run that is stopped in the middle of its exam, and resumed."""

import anyio

from coase.reports.exam import section_statuses
from coase.swarm.verifying.checks import Checks
from tests.support.exams import RIGHT, SPEC, WRONG, examined, expects, then_fixed
from tests.support.scripts import call, write


def test_no_check_counts_as_unseen_once_its_file_is_shown(swarm, scripts, monkeypatch):
    result = Checks.result

    async def stall_in_the_first_marking(self, draft, command, *arguments, **options):
        if command.endswith("tone") and swarm.state.exam.checks and not swarm.state.resumptions:
            await anyio.sleep_forever()
        return await result(self, draft, command, *arguments, **options)

    monkeypatch.setattr(Checks, "result", stall_in_the_first_marking)
    examined(swarm, WRONG, exam={"rounds": 1})
    checks = [{"covers": [id], "check": f"python3 exam-1.py {id}"} for id in ("doubling", "tone")]
    scripts["examiner:exam-1"] = [
        write("exam-1.py", expects(3, 6)),
        call("finish", summary="Set.", checks=checks),
    ]
    then_fixed(scripts, RIGHT)
    swarm.start(SPEC)
    scripts.wait(lambda: swarm.state.exam.failing)
    swarm.stop()

    state = swarm.resume()

    assert [each.state for each in section_statuses(state)] == ["untested", "untested"]
    assert [len(each.marks) for each in state.exam.checks.values()] == [2, 2]


def test_a_run_that_resumes_with_the_exam_off_waits_for_no_examiner(swarm, scripts):
    examined(swarm, RIGHT)
    scripts["examiner:exam-1"] = [scripts.once(lambda: swarm.state.resumptions, None)]
    swarm.start(SPEC)
    scripts.wait(lambda: scripts.asked("examiner") and scripts.asked("planner")[1:])
    swarm.stop()

    state = swarm.resume(review={"lenses": []})

    assert (state.phase, section_statuses(state)[0].reason) == ("verified", "The exam is off.")
