"""What each real harness needs, and how it reports its calls, as `tests/trials` showed."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from coase.agents.harness import tool_server
from coase.agents.harness.catalog import locate_harness
from coase.config.harness_presets import PRESETS
from coase.config.settings import Settings
from coase.models.messages import calls_in
from coase.records.errors import CoaseError
from tests.support.harnesses import END_TURN, imitation, put, shell
from tests.support.scripts import FINISH, WAIT_TIMEOUT_SECONDS, call, task


def locate(preset, sandbox="auto", **settings):
    harnesses = {preset: {"command": [sys.executable], **settings}}
    parsed = Settings.model_validate({"harnesses": harnesses, "sandbox": {"mode": sandbox}})
    return locate_harness(f"acp:{preset}", parsed, {}, Path())


@pytest.mark.parametrize("preset", PRESETS)
def test_each_call_is_one_turn_and_a_denied_one_is_answered(
    swarm, scripts, monkeypatch, caplog, preset
):
    monkeypatch.setattr(tool_server, "ANSWER_TIMEOUT_SECONDS", WAIT_TIMEOUT_SECONDS)
    swarm.create()
    scripts.plan(task("a", "a.txt"))
    work = [put("a.txt", "one"), shell("expr 1200 + 34"), call("run", command="true")]

    def script(turn):
        if "`fetch` are not allowed" in turn.latest:
            return FINISH
        return END_TURN if turn.step else [*work, call("browse")]

    scripts["harness"] = script

    state = swarm.run(overrides=imitation(swarm.server.url, preset, deny=["other"]))

    assert state.phase == "verified" and swarm.landed("a.txt") == "one"
    transcript = swarm.transcript("a")
    turns = [each.name for message in transcript.messages for each in calls_in(message)]
    assert sorted(turns) == ["finish", "harness_edit", "harness_execute", "harness_fetch", "run"]
    assert "1234" in transcript.as_text()
    assert "Method not found" not in caplog.text
    ran_unasked = "A page." in scripts.asked("harness")[-1].seen
    assert ran_unasked == (preset == "codex")


@pytest.mark.parametrize(
    ("sandbox", "deny", "mode"),
    [
        ("auto", [], "agent-full-access"),
        ("off", [], "workspace-write"),
        ("auto", ["edit"], "read-only"),
    ],
)
def test_codex_has_full_access_only_inside_the_sandbox(sandbox, deny, mode):
    assert locate("codex", sandbox, deny=deny).command.variables["INITIAL_AGENT_MODE"] == mode


def test_denied_tools_are_taken_away_from_each_preset():
    own = {"CODEX_CONFIG": '{"features": {"plugins": false}}'}
    claude, codex, gemini, opencode = (
        locate(preset, deny=["execute"], variables=own) for preset in PRESETS
    )

    assert {"Bash", "WebFetch"} <= {
        *claude.options.meta["claudeCode"]["options"]["disallowedTools"]
    }
    assert json.loads(codex.command.variables["CODEX_CONFIG"]) == {
        "features": {"plugins": False, "shell_tool": False},
        "web_search": "disabled",
    }
    [policy] = gemini.command.readable
    assert gemini.command.argv[-1] == f"--admin-policy={policy}"
    [rule] = tomllib.loads(policy.read_text())["rule"]
    assert (rule["toolName"], rule["decision"]) == ("run_shell_command", "deny")
    assert json.loads(opencode.command.variables["OPENCODE_PERMISSION"])["bash"] == "deny"


def test_gemini_trusts_its_checkout_or_it_could_not_finish():
    assert locate("gemini").command.variables["GEMINI_CLI_TRUST_WORKSPACE"] == "true"


@pytest.mark.parametrize("text", ["{not json", "[1]", "3"])
def test_a_malformed_setting_of_a_harness_is_named(text):
    with pytest.raises(CoaseError, match="CODEX_CONFIG must hold a JSON object"):
        locate("codex", variables={"CODEX_CONFIG": text})
