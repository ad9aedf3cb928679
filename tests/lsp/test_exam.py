"""The exam on a spec's headings, in an editor that has only the protocol's own methods."""

import asyncio

from lsprotocol import types as lsp

from tests.support.sample_project import WITH_EXAM
from tests.support.user import User

SPEC, FAIR = "SPEC.md", "## Fair limits"


async def test_a_failed_heading_leads_to_its_output_and_test_and_can_be_withdrawn(open_project):
    project = open_project(**WITH_EXAM)
    project.script_failing_exam()
    await asyncio.to_thread(project.shell.coase, "run", SPEC, expect=1)
    check = project.shell.json("exam")["checks"][0]["id"]
    failed = f"Failed the exam: It fails {check}."
    async with User.on(project.root) as user:
        user.open(SPEC)
        lenses = await user.sees(SPEC, FAIR, failed)
        assert "Built, not yet verified: 1 task" in lenses
        hover = lsp.HoverParams(user.id(SPEC), user.at(SPEC, FAIR))
        assert "It fails" in (await user.client.text_document_hover_async(hover)).contents.value

        user.wishes = [f"Output of {check}", "exam1_limits.Limits::test_paying_clients_get_more"]
        await user.execute(lenses[failed])
        assert "30 not greater than 30" in user.page
        await user.choose(SPEC, FAIR, "Show its tests")
        assert "capacity(paying)" in user.page.split("\n")[user.place[1] - 1]

        user.wishes = ["Withdraw"]
        await user.execute(lenses[f"Withdraw {check}"])
        await user.sees(SPEC, FAIR, "Untested: Its check was withdrawn: No reason was given.")
        user.replace(SPEC, "higher limit", "lower limit")
        lenses = await user.sees(SPEC, FAIR, "Changed since the run")
        assert not [title for title in lenses if "Untested" in title]
