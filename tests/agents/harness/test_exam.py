"""An examiner and an author that are both harnesses, and share one login."""

import pytest

from coase.agents.harness import tool_server
from coase.reports.exam import section_statuses
from tests.support.exams import RIGHT, SPEC, examined, expects, hand_in
from tests.support.harnesses import put, shell, small_harness
from tests.support.programs import need
from tests.support.scripts import FINISH, WAIT_TIMEOUT_SECONDS


@pytest.fixture
def own(tmp_path, monkeypatch):
    """The harness's own folder."""
    need("bwrap")
    monkeypatch.setattr(tool_server, "ANSWER_TIMEOUT_SECONDS", WAIT_TIMEOUT_SECONDS)
    (folder := tmp_path / "small").mkdir()
    (folder / "token").write_text("first token\n")
    return folder


def test_neither_sees_the_others_files_or_transcript_and_both_are_logged_in(
    swarm, scripts, own, tmp_path
):
    examined(swarm, RIGHT)
    look = shell(f"grep -rsIh -e token -e saw -e 'double(7' {tmp_path}; git log --all -p")
    scripts["harness:a"] = [
        [put("calc.py", RIGHT), shell(f"cp calc.py {own}/author")],
        scripts.once(lambda: len(scripts.asked("harness", "exam-1")) > 2, look),
        FINISH,
    ]
    scripts["harness:exam-1"] = [
        put("exam-1.py", expects(7311, 14622)),
        shell(f"cp exam-1.py {own}/examiner && echo renewed token >> {own}/token"),
        scripts.once(lambda: swarm.state.work_of("a"), look),
        hand_in,
    ]
    folders = {"write": [str(own)], "login": [str(own / "token")]}

    state = swarm.run(
        SPEC, overrides=small_harness(swarm.server.url, "worker", "examiner", **folders)
    )

    assert (state.phase, section_statuses(state)[0].state) == ("verified", "proven")
    author, examiner = (scripts.asked("harness", id)[-1].seen for id in ("a", "exam-1"))
    assert "author saw" in author and "14622" not in author
    assert "14622" in examiner and "author saw" not in examiner
    assert all("first token\nrenewed token" in each for each in (author, examiner))
    assert not state.notices


def test_the_user_is_told_if_the_login_is_not_named(swarm, scripts, own):
    examined(swarm, RIGHT)
    scripts["harness:exam-1"] = [put("exam-1.py", expects(3, 6)), hand_in]

    state = swarm.run(SPEC, overrides=small_harness(swarm.server.url, "examiner", write=[str(own)]))

    assert state.phase == "verified"
    assert ["`harnesses.small.login`" in each for each in state.notices] == [True]
