"""Real OpenCode lands tasks, against a scripted model, in a namespace that has only loopback.

    apt install bubblewrap ripgrep iproute2
    npm install --prefix SOMEWHERE --ignore-scripts opencode-ai@1.19.5
    python -m tests.trials.opencode SOMEWHERE/node_modules/opencode-linux-x64/bin   # as root

One OpenCode plans and two work. One worker is refused by its check, and fixes its work. The other
is refused a permission, and has its daemon killed in the middle of a command. The replies are
scripted, so this shows that the machinery fits, and nothing about a model's skill.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path

import tomlkit

from tests.support.harnesses import END_TURN, processes_with
from tests.support.model_server import Answer
from tests.support.repositories import assert_sound, git, make_repository
from tests.support.scripts import Scripts, call, configuration, task
from tests.support.shell import Shell, eventually
from tests.trials.isolation import run_with_only_loopback
from tests.trials.streaming import ChatCompletions

_SWITCHED_OFF = (
    *("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD"),
    *("DEFAULT_PLUGINS", "CLAUDE_CODE", "PROJECT_CONFIG"),
)
_FINISH = call("coase_finish", summary="Written by OpenCode.")
# The first check fails more slowly than a call may take, so its answer comes as a message.
_TASKS = [
    task(
        "adder", "add.py", check="python -c 'import add; assert add.add(2, 3) == 5' || ! sleep 30"
    ),
    task("greeter", "greeting.txt", check="grep -q world greeting.txt"),
]
_LONG_COMMAND = "sleep 987"


def variables(server):
    """Points OpenCode at `server`, and switches off all that it would fetch."""
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": server.url, "apiKey": "made-up"},
        "models": {"m": {"limit": {"context": 32768, "output": 4096}}},
    }
    settings = {
        "model": "fake/m",
        "enabled_providers": ["fake"],
        "share": "disabled",
        **dict.fromkeys(["autoupdate", "snapshot", "lsp", "formatter"], False),
        "agent": {"title": {"disable": True}},
        "provider": {"fake": provider},
    }
    return {
        "OPENCODE_PURE": "1",
        "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
        "npm_config_offline": "true",
        "npm_config_registry": server.origin,
        **{f"OPENCODE_DISABLE_{name}": "1" for name in _SWITCHED_OFF},
    }


def _write(path, content):
    return call("write", filePath=path, content=content)


def _bash(command):
    return call("bash", command=command, description="A command")


def _planner(turn):
    if "end your turn" in turn.latest.lower() and turn.step:
        return END_TURN
    return _FINISH if "Written by OpenCode" in turn.seen else call("coase_delegate", tasks=_TASKS)


def _adder(turn):
    if turn.step == 0:
        return Answer([_write("add.py", "def add(a, b):\n    return a - b\n")], text="A first try.")
    if "AssertionError" in turn.latest:
        return call("edit", filePath="add.py", oldString="a - b", newString="a + b")
    return END_TURN if "End your turn" in turn.latest else _FINISH


def _greeter(turn):
    if "What you have done so far" in turn.seen:
        steps = [_bash("echo world >> greeting.txt"), _FINISH]
    else:
        steps = [_write("/tmp/stray", "x"), _write("greeting.txt", "hello\n"), _bash(_LONG_COMMAND)]
    return steps[turn.step] if turn.step < len(steps) else END_TURN


def _run_trial(home):
    scripts = Scripts()
    scripts.update({"m:root": _planner, "m:adder": _adder, "m:greeter": _greeter})
    root = home / "project"
    with ChatCompletions(scripts.answer) as server, Shell(root, home) as shell:
        make_repository(root, {"SPEC.md": "Add, and greet.\n", ".gitignore": "__pycache__/\n"})
        settings = configuration(
            server.url,
            models={"planner": "acp:opencode", "worker": "acp:opencode"},
            run={"verify": "true"},
            review={"lenses": ["transcript"]},
            harnesses={"opencode": {"variables": variables(server)}},
        )
        (home / "config/coase").mkdir(parents=True)
        (home / "config/coase/config.toml").write_text(tomlkit.dumps(settings))

        shell.coase("run", "SPEC.md", "--detach")
        try:
            eventually(lambda: scripts.asked("reviewer", "adder") and processes_with(_LONG_COMMAND))
            started = [*processes_with(_LONG_COMMAND), *processes_with(f"{home}/cache")]
            os.kill(shell.json("daemon", "status")["pid"], signal.SIGKILL)
            eventually(lambda: not any(each.is_running() for each in started))
            status = shell.json("resume")
        finally:
            for command in (
                ["log", "root"],
                ["log", "adder"],
                ["log", "greeter"],
                ["receipts"],
                ["status"],
            ):
                print(shell.coase(*command))

    assert_sound(root)
    assert git(root, "show", f"{status['branch']}:greeting.txt") == "hello\nworld"
    assert "a + b" in git(root, "show", f"{status['branch']}:add.py")
    assert "outside your checkout" in scripts.asked("m", "greeter")[-1].seen
    assert any("The answer to your call" in each.latest for each in scripts.asked("m", "adder"))
    assert "A first try." in scripts.asked("reviewer", "adder")[0].seen
    assert status["cost"]["by_role"]["worker"]["usd"] is None
    return {"tasks": {each["id"]: each["state"] for each in status["tasks"]}}


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--inside"]:
            began = time.monotonic()
            result = _run_trial(Path.home())
            print(json.dumps(result | {"seconds": round(time.monotonic() - began)}))
        case [programs]:
            sys.exit(run_with_only_loopback([Path(programs).resolve()], __spec__.name, "--inside"))
        case _:
            sys.exit(__doc__)
