"""Settings and steps for the small harness, whose script is `scripts["harness:TASK"]`."""

import sys
from pathlib import Path

import psutil

from tests.support.model_server import Answer
from tests.support.scripts import call

AGENT = Path(__file__).with_name("acp_agent.py")
END_TURN = Answer(text="That is all from me.")


def put(path, content):
    return call("put", path=path, content=content)


def shell(command):
    return call("shell", command=command)


def small_harness(url, *roles, **settings):
    """Config overrides that give these roles to the harness. Overrides need no consent."""
    harness = {"command": [sys.executable, str(AGENT), url], "read": [str(AGENT)], **settings}
    models = dict.fromkeys(roles or ["worker"], "acp:small")
    return {"models": models, "harnesses": {"small": harness}}


def imitation(url, preset, **settings):
    """Config overrides in which the small harness stands in for a preset, as the worker."""
    harness = {"command": [sys.executable, str(AGENT), url, preset], "read": [str(AGENT)]}
    return {"models": {"worker": f"acp:{preset}"}, "harnesses": {preset: harness | settings}}


def processes_with(word):
    """The processes whose command line contains `word`."""
    processes = psutil.process_iter(["cmdline"])
    return [each for each in processes if word in " ".join(each.info["cmdline"] or ())]
