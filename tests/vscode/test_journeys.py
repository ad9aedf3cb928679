"""The packaged extension in real VS Code, against a real daemon. All tests share one editor."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import sample_project as story
from tests.support.browser import accessibility_faults
from tests.support.decisions import decision
from tests.support.sample_project import LIMITS, RETRY, sample_project
from tests.support.scripts import FINISH, call, rewrite, write
from tests.support.shell import eventually
from tests.support.vscode import press, vscode

pytestmark = [pytest.mark.xdist_group("vscode"), pytest.mark.timeout(600)]
_THEMES = {
    "Dark Modern": "vscode-dark",
    "Default High Contrast": "vscode-high-contrast",
    "Light Modern": "vscode-light",
}


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    with vscode(tmp_path_factory.mktemp("vscode")) as window:
        yield window


@pytest.fixture
def window(editor, tmp_path):
    size = editor.page.viewport_size
    yield editor
    editor.page.screenshot(path=tmp_path / "last.png")  # For debugging a failure.
    editor.page.set_viewport_size(size)


def test_a_selection_is_planned_built_reviewed_and_applied(window, tmp_path):
    page = window.page
    with sample_project(tmp_path) as project:
        project.proceed.clear()
        window.visit(project.root)
        window.open("SPEC.md", line=12)
        expect(window.lens("Run swarm on this section")).to_have_count(3)
        window.lens("Run swarm on this section").last.click()
        expect(window.dialog).to_contain_text("lines 13 to 15 of SPEC.md")
        press(window.dialog, "Cancel")
        window.open("SPEC.md", line=12)
        page.keyboard.type("Never saved.")
        for _ in range(7):
            page.keyboard.press("Shift+ArrowUp")
        page.keyboard.press("Shift+F10")
        expect(page.get_by_role("menuitem", name="Run Swarm on Selection")).to_be_visible()
        page.keyboard.press("Escape")
        page.keyboard.press("Control+Alt+R")
        for term in ("lines 5 to 12 of SPEC.md", "openai/worker", f"python3 {LIMITS}", "$10.00"):
            expect(window.dialog).to_contain_text(term)
        press(window.dialog, "Plan first")

        expect(window.text).to_contain_text(re.compile(r"Estimate:\s\$0\.26"))
        expect(window.row("Allow short bursts, queued")).to_be_visible()
        expect(window.row(story.QUESTION)).to_be_visible()
        opening = project.scripts.asked("planner")[0].seen
        assert "Never saved." in opening and "who is being refused" not in opening
        window.lens("Answer the planner").click()
        window.enter("Answer the planner", "Three seconds is right.")
        amend = call("amend", task="retry", brief="Round up.")
        project.scripts["planner:root"].insert(1, [amend, call("wait")])
        press(window.toast("Resume the run?"), "See the new plan first")
        expect(window.text).to_contain_text(re.compile(r"Answer:\sThree"))
        page.keyboard.press("Control+End")
        expect(window.text).to_contain_text(re.compile(r"Round\sup\."))
        page.keyboard.insert_text("## a b: No id")
        expect(window.text.locator(".squiggly-error").first).to_be_visible()
        page.keyboard.press("Shift+Home")
        page.keyboard.insert_text("In whole seconds.")
        page.keyboard.press("Control+S")
        expect(window.toast("Changed")).to_contain_text("retry")
        assert not project.scripts.asked("worker")
        page.keyboard.press("Control+Home")
        expect(window.text).to_contain_text(re.compile(r"has\syet\sto\sanswer"))
        expect(window.lens("Carry it out")).to_be_visible()
        window.command("Coase: Resume")
        eventually(lambda: project.read(LIMITS) == story.MERGED)

        window.reload()
        expect(window.status).to_contain_text("running: 2/3")
        window.status.click()
        expect(window.row("Say when to try again, active")).to_contain_text("worker")
        window.expand("Decisions")
        expect(window.row("Limits are token buckets")).to_be_visible()
        window.row("Say when to try again").click()
        expect(window.webview).to_contain_text("retry (worker)")
        press(page.locator(".statusbar"), "Stop the run")
        expect(window.status).to_contain_text("stopped")

        project.proceed.set()
        press(window.toast("The run is stopped"), "Resume")
        press(window.toast("The run is verified"), "Review the diff")
        press(window.toast("The run is verified"), "Apply")  # First, since a toast soon fades.
        expect(window.toast("Applied to main")).to_be_visible()
        expect(page.locator(".multiDiffEditor")).to_contain_text("token-bucket.md")
        window.row("Say when to try again, verified").click()
        expect(window.text).to_contain_text(re.compile(r"exited\s0"))
        window.row(LIMITS).click()
        window.lens("Accept").click()
        expect(window.row(LIMITS)).to_have_count(0)
        assert project.shell.json("merges")[0]["state"] == "accepted"
        assert project.branch == "main" and "retry_after" in project.read(RETRY)
        assert "Three seconds is right." in project.scripts.asked("planner")[-1].seen
        assert "Round up.\nIn whole seconds." in project.scripts.asked("worker", "retry")[0].seen
        window.command("File: Save All Files")


def test_comments_on_the_diff_survive_a_reload_and_are_answered_by_one_revision(window, tmp_path):
    page = window.page
    page.set_viewport_size({"width": 1280, "height": 1400})  # The diff draws only what is in view.
    with sample_project(tmp_path) as project:
        window.visit(project.root)
        window.command("Coase: Retire a Test")
        expect(window.toast("no runs yet")).to_be_visible()
        window.command("Coase: Draft a Spec from an Idea")
        expect(page.locator(".quick-input-message")).to_contain_text("What do you want built?")
        page.keyboard.press("Escape")

        project.script_revision()
        project.shell.coase("run", "SPEC.md")
        project.shell.coase("apply")
        window.command("Coase: Review the Diff")
        window.comment("rate * 3", "Name it.")
        window.thread("Name it.").get_by_role("button", name="Add Comment").click()
        expect(window.thread("Name it.")).to_contain_text("Pending")

        window.reload()
        window.edit_comment("Name it.", " It is magic.")
        window.comment("math.ceil", "Why round up?")
        unchanged = window.thread("It is magic.")
        unchanged.evaluate("it => it.addEventListener('focusin', () => it.tookFocus = true)")
        window.thread("Why").get_by_text("Request Changes…").click()
        expect(page.locator(".quick-input-message")).to_contain_text("This sends 2 comments")
        expect(window.thread("Why")).to_contain_text("Pending")
        assert not unchanged.evaluate("it => it.tookFocus")
        window.enter("Request changes", "")

        expect(window.thread("Why round up?")).to_contain_text(story.ANSWERS[1])
        expect(window.thread("It is magic.")).to_contain_text(story.ANSWERS[0])
        expect(window.text).to_contain_text("BURST_SECONDS = 3")
        revised = project.shell.json("status")

        # A later run is selected, and yet commands are for the one in view.
        project.scripts["planner:root"] = [lambda _: project.scripts.over.wait() and FINISH]
        project.shell.coase("run", "--message", "Add a quota", "--detach")
        expect(window.status).to_contain_text("running")
        window.text.get_by_text("BURST_SECONDS").first.click()
        window.command("Coase: Request a Change Here")
        line = story.REVISED[: story.REVISED.index("BURST_SECONDS")].count("\n") + 1
        for words in (f"at {LIMITS}:{line}?", revised["run"]):
            expect(page.locator(".quick-input-message")).to_contain_text(words)
        page.keyboard.press("Escape")
        window.command("Coase: Why Is This Line Here?")
        expect(window.choice("Task: Name the burst")).to_be_visible()
        page.keyboard.press("Escape")
        apply = page.locator(".editor-actions").get_by_role("button", name="Apply the Run")
        expect(apply).to_be_visible()
        window.command("Coase: Show the Overview")
        expect(window.webview.locator("h1")).to_contain_text("verified")
        window.command("Coase: Apply the Run")
        expect(window.toast("Applied to main")).to_be_visible()
        expect(window.webview.locator("h1")).to_contain_text("applied")

        window.command("Coase: Select a Run")
        window.choice("Turnstile").click()
        page.locator(".statusbar-item").filter(has_text="Add a quota:").click()
        tasks = page.locator(".part.sidebar .pane-header").filter(has_text="Tasks")
        expect(tasks).to_contain_text("Add a quota")
    assert [(each["path"], each["line"], each["revision"]) for each in revised["requests"]] == [
        (LIMITS, 17, 1),
        (RETRY, 8, 1),
    ]
    assert project.read(LIMITS) == story.REVISED


def test_citations_lead_to_decisions_and_the_swarm_updates_stale_ones(window, tmp_path):
    page, stale = window.page, "# @design(rows v1)\nWIDTH = 4\n"
    files = {
        "docs/decisions/rows.md": decision("rows", "version: 2", text="Rows are eight bytes wide."),
        "reader.py": stale,
        "writer.py": "# @design(rows v2)\n# @breaking(wide): offsets are 64-bit.\nWIDTH = 8\n",
        "big.py": "# @megafile: it does everything\n",
    }
    with sample_project(tmp_path, files) as project:
        project.scripts["planner:root"] = [call("wait"), FINISH]
        project.scripts["worker"] = [
            rewrite("reader.py", "# @design(rows v2)\nWIDTH = 8\n"),
            FINISH,
        ]
        window.visit(project.root)
        window.open("reader.py")
        expect(page.locator(".squiggly-error")).to_have_count(1)
        window.point_at("rows")
        expect(window.hover).to_contain_text("Rows are eight bytes wide.")
        window.control_click("rows")
        window.lens("2 citations, 1 stale").click()
        for path in ("reader.py", "writer.py"):
            expect(page.locator(".peekview-widget .ref-tree")).to_contain_text(path)

        window.command("Problems: Focus on Problems View")
        for code in ("stale-reference", "breaking-change", "megafile-flagged"):
            expect(page.locator(".markers-panel")).to_contain_text(code)
        window.open("big.py")
        window.quick_fix("Have the swarm split this file")
        expect(window.dialog).to_contain_text("split big.py?")
        press(window.dialog, "Cancel")
        window.open("reader.py")
        window.quick_fix("Have the swarm update these")
        press(window.dialog, "Run")
        expect(window.toast("The run is verified")).to_be_visible()
        expect(window.text).to_contain_text("v2")
        expect(page.locator(".squiggly-error")).to_have_count(0)


def test_a_merge_is_compared_rejected_and_done_again(window, tmp_path):
    page = window.page
    with sample_project(tmp_path) as project:
        trap = f"{story.REASON} [Quit](command:workbench.action.quit) <b>now</b>"
        project.scripts["arbiter"][1] = call("finish", summary=trap)
        window.visit(project.root)
        window.open(LIMITS)
        project.shell.coase("run", "SPEC.md", "--here")
        eventually(lambda: window.is_right_above("Accept", "rate"))
        window.point_at("rate")
        for words in ("at once", "five times the rate", trap):
            expect(window.hover).to_contain_text(words)
        expect(window.hover.locator("a[data-href], b")).to_have_count(0)

        window.open(LIMITS)
        top = eventually(window.lens("Accept").bounding_box)["y"]
        page.keyboard.type("\n\n")
        eventually(lambda: (window.lens("Accept").bounding_box() or {"y": 0})["y"] > top)
        window.command("File: Revert File")
        window.lens("Compare").click()
        for side in ("first: burst", "second: tiers", "the arbiter's result"):
            expect(page.locator(".multiDiffEditor")).to_contain_text(side)
        expect(page.locator(".multiDiffEditor")).to_contain_text("client.paying")
        window.command("View: Close All Editors")  # The diff takes the focus as it loads.

        window.open(LIMITS)
        window.lens("Reject").click()
        expect(window.dialog).to_contain_text(f"tiers out of: {LIMITS}")
        press(window.dialog, "Reject")
        window.enter("Why reject it?", "Bursts are the same for all.")
        expect(window.toast("Resume the run?")).to_be_visible()
        expect(window.lens("Accept")).to_have_count(0)
        expect(window.text).not_to_contain_text("client.paying")
        assert project.shell.json("merges")[0]["reason"] == "Bursts are the same for all."

        # The daemon was started without this key, and a resumed run now needs it.
        settings = project.root / "coase.toml"
        table = '[endpoints."openai/worker"]\n'
        settings.write_text(
            project.read("coase.toml").replace(table, f'{table}api_key_env = "GEMINI_API_KEY"\n')
        )
        window.command("Coase: Resume the Run")
        expect(window.dialog).to_contain_text("sends $GEMINI_API_KEY to http://127.0.0.1")
        press(window.dialog, "Allow")
        expect(window.toast("GEMINI_API_KEY is not set")).to_contain_text("with “api_key_env”")
        press(window.toast("GEMINI_API_KEY is not set"), "Set an API Key")
        window.enter("GEMINI_API_KEY", "a-made-up-key-for-tests")
        eventually(lambda: "the same for all" in project.scripts.asked("worker", "tiers")[-1].seen)
        window.command("Coase: Set an API Key")
        expect(window.choice("GEMINI_API_KEY")).to_contain_text("set")
        window.enter("Which key?", "GEMINI")
        window.enter("GEMINI_API_KEY", "")
        expect(page.locator(".statusbar")).to_contain_text("GEMINI_API_KEY is removed")


def test_a_heading_leads_to_its_code_a_line_leads_back_and_a_change_is_rebuilt(window, tmp_path):
    page = window.page
    with sample_project(tmp_path) as project:
        project.script_one_section()
        project.shell.coase("run", "SPEC.md")
        project.shell.coase("apply")
        window.visit(project.root)
        window.open("SPEC.md")
        expect(window.lens("Set aside: It is for later.")).to_be_visible()
        window.lens("Code: 1 file").click()
        window.choice(f"{LIMITS}:14-16").click()
        window.is_at(LIMITS, 14)

        window.command("Coase: Why Is This Line Here?")
        for fact in ("Task: Allow short bursts", "Decision: Limits are", "exited 0", "Cost: $"):
            expect(window.choice(fact)).to_be_visible()
        window.choice("Spec: Fair limits").click()
        window.is_at("SPEC.md", 5)

        window.open("SPEC.md", line=12)
        page.keyboard.type("Say it in seconds.")
        expect(window.lens("Changed since the run")).to_be_visible()
        window.open("SPEC.md", line=16)
        page.keyboard.type("\n## Logs\n\nLog each refusal.")
        expect(window.lens("Added since the run")).to_be_visible()
        project.script_rebuild()
        window.lens("Rebuild what changed").first.click()
        press(window.dialog, "Leave sections out")
        window.choice("Logs").click()
        press(page.locator(".quick-input-widget"), "OK")
        for term in ("Changed: Fair limits", "Left for later: logs", "openai/worker", "$10.00"):
            expect(window.dialog).to_contain_text(term)
        press(window.dialog, "Run")
        expect(window.toast("The run is verified")).to_be_visible()
        expect(window.lens("Verified: 2 tasks")).to_be_visible()
        expect(window.lens("Added since the run")).to_be_visible()
        eventually(lambda: project.read(RETRY))
        window.command("File: Save All Files")

        project.proceed.clear()
        project.scripts["planner:root"] = [lambda _: project.proceed.wait() and FINISH]
        for wish in ("Add a quota", "Add metrics"):
            project.shell.coase("run", "--message", wish, "--detach")
        stops = page.locator(".statusbar").get_by_role("button", name="Stop the run")
        expect(stops).to_have_count(2)
        expect(window.row("Run of Rebuild of fair-limits")).to_contain_text("work to apply")
        stops.first.click()
        expect(window.row("Run of Add a quota, stopped")).to_be_visible()
        window.row("Run of Add metrics, running").hover()
        press(window.row("Run of Add metrics, running"), "Stop the Run")
        expect(stops).to_have_count(0)
        window.row("Run of Turnstile, verified").click()
        expect(window.row("Allow short bursts, verified")).to_be_visible()
        expect(window.webview).to_contain_text("Allow short bursts")

        window.command("Welcome: Open Walkthrough")
        window.choice("Get Started with Coase").click()
        ticked = page.locator(".getting-started-step").filter(has=page.locator(".complete"))
        expect(ticked.locator(".step-title")).to_have_text(
            ["Install Coase", "Give it a model", "Run the swarm on a spec"]
        )


def test_a_failed_test_of_the_exam_leads_to_its_line_its_section_and_its_code(window, tmp_path):
    page = window.page
    with sample_project(tmp_path, **story.WITH_EXAM) as project:
        project.script_failing_exam()
        project.proceed.clear()
        project.shell.coase("run", "SPEC.md", "--detach")
        window.visit(project.root)
        window.status.click()
        window.expand("Examiners")
        window.row("exam-1, writing tests").click()
        expect(window.webview).to_contain_text("exam-1 (examiner)")
        window.command("Testing: Focus on Test Explorer View")
        expect(window.row("SPEC.md")).to_be_visible()
        project.proceed.set()
        expect(window.row("SPEC.md (Failed)")).to_be_visible()

        window.reload()
        expect(page.get_by_role("tab", name="Testing - 1 failed")).to_be_visible()
        window.command("Testing: Focus on Test Explorer View")
        window.row("SPEC.md (Failed)").locator(".monaco-tl-twistie").click(modifiers=["Alt"])
        failed = window.row("test_paying_clients_get_more (Failed)")
        expect(window.row("Failed the exam")).to_contain_text("Fair limits")
        failed.click()
        expect(window.text).to_contain_text("test_paying_clients_get_more")
        expect(page.locator(".test-output-peek")).to_contain_text(re.compile(r"30\snot\sgreater"))
        page.screenshot(path=tmp_path / "failure.png")
        press(failed, "Go to the Section")
        window.is_at("SPEC.md", 5)
        expect(window.lens("Failed the exam")).to_be_visible()
        failed.hover()
        press(failed, "Go to the Code")
        window.choice(f"{LIMITS}:14-16").click()
        window.is_at(LIMITS, 14)
        failed.hover()
        press(failed, "Withdraw the Check…")
        window.enter("Withdraw exam-1.1", "Tiers come later.")
        expect(window.row("withdrawn: Tiers come later. (Skipped)").first).to_be_visible()


def test_the_overview_and_a_transcript_follow_a_run_and_survive_a_reload(window, tmp_path):
    view = window.webview
    trap = '<button data-command="coase.stop">Go</button><img src=x>'
    to_end = "() => document.documentElement.scrollHeight - innerHeight - scrollY"
    with sample_project(tmp_path) as project:
        project.scripts["arbiter"][1] = call("finish", summary=trap)
        drafts = [write(RETRY, f"# {trap}\n" * lines) for lines in (7, 8)]
        project.scripts["worker:retry"][0] = [*drafts, project.scripts["worker:retry"][0]]
        project.proceed.clear()
        project.shell.coase("run", "SPEC.md", "--detach")
        window.visit(project.root)
        window.show_tasks()
        window.command("Coase: Show the Overview")
        expect(view.locator("#waiting")).to_contain_text(trap)
        view.get_by_text("Say when to try again").click()
        top = eventually(lambda: view.evaluate("() => scrollY"))

        window.reload()
        expect(view.locator("#task-retry[open]")).to_be_visible()
        assert view.evaluate("() => scrollY") == top
        # No button has this command, so it must not run.
        unlisted = view.locator("#task-retry button").last
        unlisted.evaluate("it => { it.dataset.command = 'coase.skip'; it.click() }")
        press(view.locator("#task-retry"), "Transcript")
        expect(view).to_contain_text("retry (worker)")
        expect(view.get_by_text("Task: retry")).to_be_hidden()
        assert view.evaluate("() => scrollY") > 0 and view.evaluate(to_end) < 2
        project.proceed.set()
        expect(view.get_by_text("Your work has landed.")).to_be_in_viewport()
        assert not view.locator("img").count()

        window.command("View: Close Editor")
        expect(view.locator("h1")).to_contain_text("verified")
        expect(view.locator("#task-retry[open]")).to_contain_text("verified")
        for theme, kind in _THEMES.items():
            window.configure({"workbench.colorTheme": theme})
            expect(view).to_have_attribute("data-vscode-theme-kind", kind)
            assert not accessibility_faults(view.element_handle().owner_frame())
        press(view, "Accept")
        expect(view.locator("#waiting")).not_to_contain_text(trap)
        press(view, "Apply")
        expect(view.locator("h1")).to_contain_text("applied")
        assert project.read(LIMITS) == story.MERGED
        window.configure({})


def test_a_missing_program_gets_the_install_command(window, tmp_path):
    window.configure({"coase.path": str(tmp_path / "nowhere")})
    try:
        expect(window.toast("does not run as Coase")).to_contain_text("uv tool install")
    finally:
        window.configure({})
