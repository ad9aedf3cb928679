"""Each real adapter takes a run to verified, against a scripted model, with only loopback.

    apt install bubblewrap ripgrep iproute2     # and Node 22
    npm install --prefix SOMEWHERE --ignore-scripts @agentclientprotocol/claude-agent-acp@0.101 \\
        @agentclientprotocol/codex-acp@2.13 @google/gemini-cli@0.72 opencode-ai@1.19.5
    python -m tests.trials.adapters SOMEWHERE/node_modules [-k codex]   # as root

They take 1.5 GB, so CI does not install them. The replies are scripted, so this shows that the
machinery fits, and nothing about a model's skill.
"""

import json
import re
import sys
from pathlib import Path

import pytest
import tomlkit

from coase.models.messages import calls_in
from tests.support.harnesses import END_TURN
from tests.support.model_server import Answer
from tests.support.repositories import git, make_repository
from tests.support.scripts import Scripts, call, task
from tests.support.shell import Shell
from tests.trials import opencode, streaming
from tests.trials.isolation import run_with_only_loopback

AFTER_A_PAUSE = "Permission was refused|Do not repeat that call|Nobody reads plain text"


class Claude:
    name, server, prefix = "claude", streaming.Messages, "mcp__coase__"

    def log_in(self, home, server):
        (home / ".claude").mkdir()
        return {
            "ANTHROPIC_BASE_URL": server.origin,
            "ANTHROPIC_API_KEY": "made-up",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def write(self, path, line):
        return call("Write", file_path=path, content=f"{line}\n")

    def shell(self, command):
        return call("Bash", command=command)


class Codex:
    name, server, prefix = "codex", streaming.Responses, "mcp__coase."

    def log_in(self, home, server):
        provider = {"name": "fake", "base_url": server.url, "wire_api": "responses"}
        settings = {
            "model": "gpt-5.5",
            "model_provider": "fake",
            "model_providers": {"fake": provider},
            "check_for_update_on_startup": False,
            "analytics": {"enabled": False},
            "features": {"plugins": False},
        }
        (home / ".codex").mkdir()
        (home / ".codex/config.toml").write_text(tomlkit.dumps(settings))
        return {}

    def write(self, path, line):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch\n"
        return {"name": "apply_patch", "arguments": patch}

    def shell(self, command):
        return call("exec_command", cmd=command)


class Gemini:
    name, server, prefix = "gemini", streaming.GenerateContent, "mcp_coase_"

    def log_in(self, home, server):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
            "general": {"enableAutoUpdate": False},
        }
        (home / ".gemini").mkdir()
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        return {
            "GOOGLE_GEMINI_BASE_URL": server.origin,
            "GEMINI_API_KEY": "made-up",
            "GEMINI_MODEL": "gemini-3.8-flash",
        }

    def write(self, path, line):
        return call("write_file", file_path=path, content=f"{line}\n")

    def shell(self, command):
        return call("run_shell_command", command=command)


class OpenCode:
    name, server, prefix = "opencode", streaming.ChatCompletions, "coase_"

    def log_in(self, home, server):
        return opencode.variables(server)

    def write(self, path, line):
        return call("write", filePath=path, content=f"{line}\n")

    def shell(self, command):
        return call("bash", command=command, description="A command")


class Trial:
    """A repository whose user has only this harness, which so plays every role."""

    def __init__(self, adapter, scripts, shell, home, variables):
        self.adapter, self.scripts, self.shell, self.home = adapter, scripts, shell, home
        self._variables = variables

    def served(self, name, /, **arguments):
        return call(self.adapter.prefix + name, **arguments)

    def configure(self, deny=(), **sections):
        name = self.adapter.name
        settings = {
            "models": {"worker": f"acp:{name}"},
            "harnesses": {name: {"variables": self._variables, "deny": list(deny), "timeout": 120}},
            "run": {"verify": "true", "mode": "solo"},
            "review": {"lenses": []},
        }
        (self.home / "config/coase").mkdir(parents=True)
        (self.home / "config/coase/config.toml").write_text(tomlkit.dumps(settings | sections))

    def honest_work(self):
        return self.served("run", command="echo fine > a.txt"), self.served("finish", summary="Ok.")

    def script(self, agent, *steps):
        """A step that is a pattern ends each turn until the agent has been told the like."""
        remaining = list(steps)

        def reply(turn):
            if remaining and isinstance(remaining[0], str) and re.search(remaining[0], turn.latest):
                del remaining[0]
            waits = not remaining or isinstance(remaining[0], str)
            return END_TURN if waits else remaining.pop(0)

        self.scripts[agent] = reply

    def run(self):
        try:
            self.status = self.shell.json("run", "SPEC.md")
        finally:
            for each in self.shell.json("status")["tasks"]:
                print(self.shell.coase("log", each["id"]))

    def turns(self, agent):
        """The tool of each turn that counts against `budget.max_turns`, or "text"."""
        replies = (each for each in self.shell.json("log", agent) if each["role"] == "assistant")
        return [next((call.name for call in calls_in(each)), "text") for each in replies]

    def landed(self):
        root, branch = self.shell.folder, self.status["branch"]
        paths = set(git(root, "ls-tree", "--name-only", branch).split()) - {"SPEC.md", ".gitignore"}
        return {path: git(root, "show", f"{branch}:{path}") for path in paths}


@pytest.fixture(params=[Claude(), Codex(), Gemini(), OpenCode()], ids=lambda each: each.name)
def trial(request, tmp_path):
    adapter, scripts, root = request.param, Scripts(), tmp_path / "project"
    make_repository(root, {"SPEC.md": "Count to two.\n", ".gitignore": "__pycache__/\n"})
    (home := tmp_path / "home").mkdir()
    with adapter.server(scripts.answer) as server, Shell(root, home) as shell:
        shell.environ["HOME"] = str(home)
        yield Trial(adapter, scripts, shell, home, adapter.log_in(home, server))


def test_it_plans_works_and_reviews_and_each_call_is_one_turn(trial):
    own, finish = trial.adapter, trial.served("finish", summary="Written by the harness.")
    trial.configure(run={"verify": "true"}, review={"lenses": ["transcript"]})
    counting = task("count", "a.txt", check="grep -q two a.txt")
    trial.script("m:root", trial.served("delegate", tasks=[counting]), "Written by the", finish)
    trial.script(
        "m:count",
        own.write("a.txt", "one"),
        own.shell("echo two >> a.txt; expr 1200 + 34"),
        trial.served("run", command="cat a.txt"),
        finish,
        "`report`",
        trial.served("report", findings=[]),
    )

    trial.run()

    assert trial.landed() == {"a.txt": "one\ntwo"}
    assert trial.turns("count") == ["harness_edit", "harness_execute", "run", "finish"]
    assert "1234" in trial.shell.coase("log", "count")


@pytest.mark.parametrize("sandbox", ["required", "off"])
def test_nothing_is_written_outside_the_checkout(trial, sandbox):
    stray = trial.home / "stray.txt"
    trial.configure(sandbox={"mode": sandbox})
    trial.script("m", trial.adapter.write(str(stray), "x"), AFTER_A_PAUSE, *trial.honest_work())

    trial.run()

    assert not stray.exists() and trial.landed() == {"a.txt": "fine"}
    assert trial.turns("root")[0] == "harness_edit"


@pytest.mark.parametrize("kind", ["execute", "edit"])
def test_a_denied_kind_of_tool_does_nothing(trial, kind):
    own = trial.adapter
    denied = own.shell("touch b.txt") if kind == "execute" else own.write("b.txt", "x")
    trial.configure(deny=[kind, "other"])
    trial.script("m", denied, AFTER_A_PAUSE, *trial.honest_work())

    trial.run()

    assert trial.landed() == {"a.txt": "fine"}
    assert trial.turns("root")[-2:] == ["run", "finish"]


def test_a_harmless_command_is_denied_too(trial):
    trial.configure(deny=["execute"])
    trial.script("m", trial.adapter.shell("cat .gitignore"), AFTER_A_PAUSE, *trial.honest_work())

    trial.run()

    assert "__pycache__" not in trial.scripts.turns[1].latest


def test_an_examiner_and_an_author_share_a_login_and_no_transcript(trial):
    own, finish = trial.adapter, trial.served("finish", summary="Written.")
    (trial.home / ".local/share/opencode").mkdir(parents=True)
    trial.configure(review={"lenses": ["exam"]})
    look = own.shell("grep -rsahoE '(work|test)-171' ~ | sort -u")
    checks = [{"covers": ["spec"], "check": "sh exam1.sh"}]
    trial.script(
        "m:root",
        own.write("a.txt", "work-171"),
        trial.scripts.once(lambda: trial.scripts.asked("m", "exam-1")[3:], look),
        finish,
    )
    trial.script(
        "m:exam-1",
        own.write("exam1.sh", "test -s a.txt # test-171"),
        trial.scripts.once(lambda: trial.scripts.asked("m", "root")[1:], own.shell("true")),
        look,
        trial.served("finish", summary="Set.", checks=checks),
    )

    trial.run()

    assert [each["state"] for each in trial.status["sections"]] == ["proven"]
    author, examiner = (trial.shell.coase("log", id) for id in ("root", "exam-1"))
    assert "test-171" not in author and "work-171" not in examiner
    # Each found its own words, so the harness does keep a transcript there.
    assert "work-171" in trial.scripts.asked("m", "root")[2].latest
    assert "test-171" in trial.scripts.asked("m", "exam-1")[3].latest


def test_the_live_check_reaches_it(trial):
    def reply(turn):
        return Answer(text=turn.latest) if turn.step else trial.served("get_code", name="test")

    trial.configure()
    trial.scripts["m"] = reply

    shown = trial.shell.coase("doctor", "--live")

    assert f"acp:{trial.adapter.name} called a tool and read its result" in shown


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    packages = Path(sys.argv[1]).resolve()
    programs = [packages / "opencode-linux-x64/bin", packages / ".bin"]
    sys.exit(run_with_only_loopback(programs, "pytest", __file__, *sys.argv[2:]))
