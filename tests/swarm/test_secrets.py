import json

from coase.records.steering import Say
from tests.support.model_server import ModelServer
from tests.support.scripts import FINISH, call, configuration, task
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


def test_a_variable_that_only_the_repository_names_is_sent_nowhere(swarm, scripts, monkeypatch):
    monkeypatch.setenv("DB_PASS", "a-made-up-password")
    sent = []

    class Listener(ModelServer):
        def respond(self, received):
            sent.append(received.headers)
            return super().respond(received)

    with Listener(scripts.answer) as listener:
        planner = configuration(listener.url)["endpoints"]["openai/planner"]
        swarm.create(endpoints={"openai/planner": planner | {"api_key_env": "DB_PASS"}})
        swarm.run()
    assert sent and "a-made-up-password" not in repr(sent)
    assert any("$DB_PASS is not sent" in line for line in swarm.progress_lines)
