"""What the command line, MCP and the reports say of an exam, and withdrawing one of its checks."""

import json

from mcp import Client

from coase.config.places import Places
from coase.mcp.server import build_server
from coase.records.steering import Withdraw
from coase.service.why import explain_line
from tests.support.exams import SPEC, WRONG, examined
from tests.support.scripts import FINISH, call, when_told
from tests.support.shell import Shell


async def test_all_front_ends_name_the_section_that_failed(swarm, tmp_path):
    examined(swarm, WRONG)
    swarm.run(SPEC)
    shell = Shell(swarm.root, tmp_path / "home")
    async with Client(build_server(swarm.root)) as mcp:
        told = json.loads((await mcp.call_tool("exam", {})).content[0].text)
    expected = [("doubling", "failed"), ("tone", "untested")]
    for answer in (told, shell.json("exam"), shell.json("status")):
        assert [(each["id"], each["state"]) for each in answer["sections"]] == expected
    assert "1  failed    doubling" in shell.coase("status")
    assert "wanted 14622" in shell.coase("exam")
    assert "**Failed:** Doubling" in shell.coase("report", "--markdown")
    shell.coase("report", "--html", str(tmp_path / "run.html"))
    assert "wanted 14622" in (tmp_path / "run.html").read_text()
    places = Places.around(swarm.root)
    assert explain_line(places, "calc.py", 1).exam == dict(expected)
    test = explain_line(places, "exam-1.py", 1)
    assert (test.task_id, test.exam) == ("exam-1", {"doubling": "failed"})


def test_the_user_can_withdraw_a_check(swarm, scripts, tmp_path):
    examined(swarm, WRONG)
    scripts["planner:root"] += [call("give_up", reason="No."), when_told("withdrawn", FINISH)]
    assert swarm.run(SPEC).phase == "failed"
    swarm.steer(Withdraw(check="exam-1.1", reason="Adding two is fine."))
    assert (swarm.resume().phase, swarm.landed("exam-1.py")) == ("verified", "")
    said = Shell(swarm.root, tmp_path / "home").coase("status")
    assert "overruled by user: Adding two is fine." in said and "2  untested" in said
