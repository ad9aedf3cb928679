import json

from coase.records.steering import Say
from tests.support.scripts import FINISH, call, task
from tests.support.swarm import lacks_only_work

KEY = "made-up-0123456789-abcdefghij"


def test_a_key_in_a_file_the_spec_or_a_message_reaches_no_prompt_or_journal(
    swarm, scripts, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    swarm.create({"notes": f"The key is {KEY}.\n", "AGENTS.md": f"Use {KEY}.\n"})
    scripts.plan(task("a", "a"))
    look = [
        call("read", path="notes"),
        call("search", pattern="key"),
        call("run", command="cat notes; env"),
    ]
    scripts["worker"] = [scripts.once(lambda: swarm.state.mail["a"], look), FINISH]
    swarm.start(f"Call the service with {KEY}.\n")
    scripts.wait(lambda: scripts.reached("a", 0))

    swarm.steer(Say(text=f"Try {KEY}.", to="a"))

    assert lacks_only_work(swarm.end())
    assert scripts.asked("worker")[-1].seen.count("[secret]") >= 5
    assert KEY not in json.dumps(swarm.server.requests)
    assert not any(
        KEY.encode() in path.read_bytes() for path in swarm.root.glob(".git/coase/journal*")
    )
