"""What `doctor` finds about submodules, and its live check."""

import json
import os

import pytest
import tomlkit
import typer

from coase.cli.commands.doctor import command
from coase.config.loading import overlay
from coase.service.doctor import diagnose
from tests.support.harnesses import small_harness
from tests.support.model_server import Answer, ModelServer
from tests.support.programs import need
from tests.support.repositories import git, make_repository
from tests.support.scripts import call, configuration

GET_CODE = call("get_code", name="test")
OBEDIENT = [GET_CODE, lambda turn: Answer(text=f"It is {turn.latest}.")]


@pytest.fixture
def server(scripts):
    with ModelServer(scripts.answer) as made:
        yield made


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys, server):
    """Runs the command with a planner and a worker, and returns its exit status and its rows."""
    root = make_repository(tmp_path / "project", {"README": "Hello.\n"}).root
    monkeypatch.chdir(root)
    for kind in ("CONFIG", "CACHE"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    (tmp_path / "config/coase").mkdir(parents=True)

    def doctor(*changes, live=True):
        settings = configuration(server.url, sandbox={"mode": "off"})
        settings["models"] = {"planner": "openai/planner", "worker": "openai/worker"}
        (tmp_path / "config/coase/config.toml").write_text(
            tomlkit.dumps(overlay(settings, *changes))
        )
        with pytest.raises(typer.Exit) as ended:
            command(live=live, as_json=True)
        rows = json.loads(capsys.readouterr().out)
        return ended.value.exit_code, {row.get("model", row["topic"]): row for row in rows}

    return doctor


def test_without_the_flag_no_model_is_called(doctor, server):
    status, rows = doctor(live=False)

    assert status == 0 and "cost" not in rows and not server.requests


def test_each_model_calls_a_tool_and_the_cost_is_the_bill(doctor, scripts, server):
    scripts.update(planner=OBEDIENT, worker=OBEDIENT, friend=[GET_CODE, Answer(text="No idea.")])

    status, rows = doctor({"endpoints": {"openai/worker": {"fallback": "openai/friend"}}})

    names = ["openai/planner", "openai/worker", "openai/friend"]
    assert status == 0 and [rows[name]["verdict"] for name in names] == ["ok", "ok", "note"]
    assert len(server.requests) == 6
    assert rows["cost"]["usd"] == pytest.approx(server.spent(1.0, 5.0))
    assert rows["cost"]["usd"] == pytest.approx(sum(rows[name]["usd"] for name in names))


@pytest.mark.parametrize(
    ("script", "advice"),
    [
        ([Answer(status=401, text="Wrong key.")], "Wrong key. No key was sent"),
        ([Answer(status=503, text="Overloaded.")], "failed: HTTP 503 (Overloaded.)"),
        ([Answer(text="I have no tools.")], 'called no tool. Try `tools = "json"`'),
        ([GET_CODE, Answer(status=400, text="Bad history.")], "Bad history."),
    ],
)
def test_a_failing_model_is_a_problem_that_its_fallback_does_not_hide(
    doctor, scripts, server, script, advice
):
    scripts.update(planner=OBEDIENT, worker=script)

    status, rows = doctor({"endpoints": {"openai/worker": {"fallback": "openai/planner"}}})

    assert status == 1 and rows["openai/planner"]["verdict"] == "ok"
    assert advice in rows["openai/worker"]["text"]
    assert rows["cost"]["usd"] == pytest.approx(server.spent(1.0, 5.0))


def test_the_live_check_keeps_within_the_budget(doctor, server):
    status, rows = doctor({"budget": {"usd": 0.001}})

    assert status == 1 and "Raise `budget.usd`" in rows["openai/planner"]["text"]
    assert not server.requests


@pytest.mark.parametrize(
    ("script", "text", "usd"),
    [
        ([[call("charge", total=0.25), GET_CODE], OBEDIENT[1]], "read its result", 0.25),
        ([call("complain", words="Please log in.")], "Please log in.", None),
    ],
)
def test_a_harness_is_tried_in_its_sandbox_and_leaves_nothing(
    doctor, scripts, server, tmp_path, script, text, usd
):
    need("bwrap")
    scripts["harness"] = script

    _, rows = doctor(small_harness(server.url, "planner", "worker"), {"sandbox": {"mode": "auto"}})

    assert text in rows["acp:small"]["text"] and rows["cost"]["usd"] == usd
    assert not list((tmp_path / "cache/coase").iterdir())


def test_a_missing_submodule_is_named_by_doctor_and_by_a_run(swarm, scripts, tmp_path):
    inner = make_repository(tmp_path / "inner", {"inner.c": "\n"}).root
    library = make_repository(tmp_path / "library", {"library.c": "\n"}).root
    swarm.create()
    local = ("-c", "protocol.file.allow=always", "submodule")
    for outer, source, path in [(library, inner, "inner"), (swarm.root, library, "vendor/my lib")]:
        git(outer, *local, "add", str(source), path)
        git(outer, "commit", "-m", "Add a submodule")

    def warnings():
        return [each.text for each in diagnose(swarm.root, os.environ) if "submodules" in each.text]

    [warning] = warnings()
    assert "vendor/my lib/inner. Run `git submodule update --init --recursive`" in warning
    swarm.run()
    assert warning in swarm.progress_lines
    git(swarm.root, *local, "update", "--init", "--recursive")
    assert not warnings()
