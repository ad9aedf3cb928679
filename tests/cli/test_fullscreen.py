"""The full-screen view, over a real daemon and a scripted model."""

import os

import pytest
import tomlkit

from coase.cli.fullscreen.app import WatchApp
from coase.service.runs import get_status, load_state
from tests.support import histories as h
from tests.support.fullscreen import respond, shown, until
from tests.support.model_server import ModelServer
from tests.support.programs import need
from tests.support.repositories import make_repository
from tests.support.scripts import (
    FINISH,
    Scripts,
    call,
    configuration,
    delegate,
    task,
    when_told,
    write,
)
from tests.support.shell import Shell

ODD = "[/b][@click=app.quit]Zanzibar"


@pytest.fixture
def shell(tmp_path, monkeypatch):
    with Shell(tmp_path / "project", tmp_path) as shell:
        monkeypatch.setattr(os, "environ", shell.environ)
        yield shell


def is_steered(state):
    return state.questions["q1"].answer == "C" and "H" in [each.text for each in state.mail["root"]]


async def test_a_live_run_is_shown_and_steered(shell):
    need("bwrap")
    scripts, released = Scripts(), []
    question = call("question", text="Which language?", assumption="English.")
    tasks = delegate(task("a", "f", title=f"{ODD}\x1b[2J"), task("b", "f"))
    scripts["planner:root"] = [[question, tasks], scripts.once(lambda: released, FINISH)]
    both = scripts.once(lambda: scripts.reached("a", 1) and scripts.reached("b", 1), FINISH)
    scripts["worker:a"] = [[call("post", kind="FACT", text="Tabs."), write("f", "a\n")], both]
    scripts["worker:b"] = [write("f", "b\n"), both]
    scripts["arbiter"] = [write("f", "ab\n"), call("finish", summary="Kept both.")]
    with ModelServer(scripts.answer) as server:
        settings = tomlkit.dumps(configuration(server.url, run={"verify": "true"}))
        make_repository(shell.folder, {"coase.toml": settings, "SPEC.md": "Build.\n"})
        shell.coase("run", "SPEC.md", "--detach")
        async with WatchApp(shell.places, get_status(shell.places, None)).run_test(
            size=(140, 40)
        ) as pilot:
            await shown(pilot, ODD)
            await shown(pilot, "Which language?")
            await respond(pilot, "a", "C", "enter")
            await respond(pilot, "s", "H", "enter")
            await until(pilot, lambda: is_steered(load_state(shell.places, None)))
            await pilot.press("down")
            await shown(pilot, "path: f")
            await pilot.press("2")
            await shown(pilot, "FACT a Tabs.")
            await pilot.press("4")
            await shown(pilot, "Most expensive tasks")
            await pilot.press("3")
            await shown(pilot, "Kept both.")
            await shown(pilot, "accept merge")
            await respond(pilot, "n", "escape")
            await respond(pilot, "y", "enter")
            await shown(pilot, "Merge 1  accepted")
            await respond(pilot, "x", "enter")
            await shown(pilot, "g resume")
        scripts.over.set()
    assert load_state(shell.places, None).phase == "stopped"


async def test_tasks_that_need_a_person_are_retried_approved_and_skipped(shell):
    need("bwrap")
    scripts, released = Scripts(), []
    plan = delegate(task("again", "a"), task("doubted", "b"), task("unwanted", "c"))
    scripts["planner"] = [plan, *[scripts.once(lambda: released, FINISH)] * 3]
    scripts["worker:again"] = [call("give_up", reason="Stuck."), when_told("Zz", FINISH)]
    scripts["worker:doubted"] = [[write("b", "b\n"), FINISH]]
    finding = {"path": "b", "severity": "severe", "text": "Doubtful."}
    scripts["reviewer"] = [call("report", findings=[finding])]
    settings = {"run": {"verify": "true"}, "review": {"lenses": ["output"], "rounds": 1}}
    with ModelServer(scripts.answer) as server:
        config = tomlkit.dumps(configuration(server.url, **settings))
        make_repository(shell.folder, {"coase.toml": config, "SPEC.md": "Build.\n"})
        shell.coase("run", "SPEC.md", "--detach")
        async with WatchApp(shell.places, get_status(shell.places, None)).run_test(
            size=(140, 40)
        ) as pilot:
            for row, offer, keys, result in (
                ("again failed", "r retry", "rZz", "again verified"),
                ("doubted needs", "o overrule", "o", "doubted verified"),
                ("unwanted failed", "k skip", "k", "unwanted killed"),
            ):
                await shown(pilot, row)
                await pilot.press("down")
                await shown(pilot, offer)
                await respond(pilot, *keys, "enter")
                await shown(pilot, result)
            await respond(pilot, "x", "enter")
            await shown(pilot, "g resume")
            released.append(True)
            await respond(pilot, "g", "enter")
            await shown(pilot, "root verified")


def test_in_a_terminal_it_opens_and_leaves_without_starting_a_daemon(shell):
    make_repository(shell.folder)
    h.journal(shell.places, "old", *h.begun(), *h.started("a"), h.failed("a", blocker="Stuck."))
    with shell.terminal("watch") as terminal:
        terminal.expect("Transcript")
        terminal.type("\x03")
        assert terminal.exit_status() == 0
    assert "coase resume old" in terminal.shown
    assert not shell.json("daemon", "status")["running"]
