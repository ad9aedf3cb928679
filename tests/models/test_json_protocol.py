"""Models without tool calling."""

import json

import jsonschema
import pytest

from coase.models.messages import calls_in
from tests.models.conversation import (
    OPENING,
    SCRIPTED,
    open_client,
    request,
    scripted_endpoints,
    with_results,
)
from tests.models.providers import Ollama
from tests.support.model_server import Answer, ModelServer

CALL = {"tool": "read", "arguments": {"path": "a.py"}}
WRITTEN = json.dumps({"say": "Looking.", "call": CALL})


async def reply_to(answer, ledger, must_call=True):
    with ModelServer(lambda _: answer) as server:
        async with open_client(ledger, {}, scripted_endpoints(server, tools="json")) as models:
            reply = await models.complete(request(SCRIPTED, must_call=must_call))
    return reply, server.requests[0]


async def test_an_ollama_model_without_tools_uses_the_protocol_automatically(ledger):
    with Ollama(Answer(text=WRITTEN)) as server:
        server.installed["coder:7b"]["capabilities"] = ["completion"]
        async with open_client(ledger, server.environ) as models:
            reply = await models.complete(request(server.model))
            await models.complete(request(server.model, with_results(OPENING, reply.message)))
    [call] = calls_in(reply.message)
    assert call.id and (call.name, call.arguments) == ("read", '{"path": "a.py"}')
    body = server.bodies[1]
    jsonschema.validate(json.loads(WRITTEN), body["format"])
    system, task, called, result = body["messages"]
    assert system["content"].startswith("You build.\n\n# How to reply")
    assert '{"path": string (From the repository\'s root.), "start"?: integer}' in system["content"]
    assert (task["content"], called["content"]) == ("Task: a", WRITTEN)
    assert (result["role"], result["content"]) == ("user", "Result of read:\nok")


@pytest.mark.parametrize("must_call", [True, False])
async def test_the_schema_allows_only_real_calls(must_call, ledger):
    _, sent = await reply_to(Answer(text=WRITTEN), ledger, must_call)
    schema = jsonschema.Draft202012Validator(sent["response_format"]["json_schema"]["schema"])
    assert "tools" not in sent
    assert schema.is_valid({"say": "", "call": CALL})
    assert not schema.is_valid({"say": "", "call": {**CALL, "tool": "write"}})
    assert not schema.is_valid({"say": "", "call": {**CALL, "arguments": {}}})
    assert schema.is_valid({"say": "", "call": None}) is not must_call


@pytest.mark.parametrize(
    "text",
    [
        f"Sure!\n```json\n{WRITTEN}\n```\nAnything else?",
        json.dumps(CALL),
        json.dumps({"call": {**CALL, "arguments": json.dumps(CALL["arguments"])}}),
        WRITTEN.replace("Looking.", "Two\nlines."),
    ],
)
async def test_sloppy_but_unambiguous_replies_are_parsed(text, ledger):
    reply, _ = await reply_to(Answer(text=text), ledger)
    assert [(c.name, c.arguments) for c in calls_in(reply.message)] == [
        ("read", '{"path": "a.py"}')
    ]
    assert reply.correction is None


@pytest.mark.parametrize(
    ("answer", "fault"),
    [
        (Answer(text="I will read a.py."), "holds no JSON object"),
        (Answer(text=None), "holds no JSON object"),
        (Answer(text='{"say": "x", "call": {tool: read}}'), "is not valid JSON (Expecting"),
        (Answer(text='{"say": ' + "[" * 100_000), "is not valid JSON"),
        (Answer(text='{"say": "Done.", "call": null}'), "names no tool (the tools are read, wait)"),
        (Answer(text='{"call": "read"}'), "names no tool"),
        (Answer(text=WRITTEN[:40], finish_reason="length"), "was cut off"),
    ],
)
async def test_an_unusable_reply_gets_a_correction_that_shows_the_form(answer, fault, ledger):
    reply, _ = await reply_to(answer, ledger)
    assert fault in reply.correction and '"call": {"tool": "NAME"' in reply.correction
    assert reply.message == {"role": "assistant", "content": answer.text or ""}
    assert reply.truncated is (answer.finish_reason == "length")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"say": "It is in a.py.", "call": null}', "It is in a.py."),
        ("It is in a.py.", "It is in a.py."),
        ('It returns {"say": "hi"} to callers.', 'It returns {"say": "hi"} to callers.'),
    ],
)
async def test_plain_text_is_accepted_when_no_call_is_required(text, said, ledger):
    reply, _ = await reply_to(Answer(text=text), ledger, must_call=False)
    assert (reply.message, reply.correction) == ({"role": "assistant", "content": said}, None)


REJECTED = json.dumps({"say": "", "call": {"tool": "delete", "arguments": {"path": "a.py"}}})
THOUGHT = f'I could send {REJECTED}, or {{"half": but no.'


@pytest.mark.parametrize(
    "text",
    [
        f"{THOUGHT}\n</think>\n{WRITTEN}",
        f"{REJECTED} would be wrong.</think>{WRITTEN}",
        f"<think>{THOUGHT}</think>{WRITTEN}",
        f"\n<think>{THOUGHT}</think>\n```json\n{WRITTEN}\n```",
        f"<think>It ends with </think>. {THOUGHT}</think>{WRITTEN}",
        f"{THOUGHT}</seed:think>{WRITTEN}",
        f"<reasoning>{THOUGHT}</reasoning>{WRITTEN}",
        f"[THINK]{THOUGHT}[/THINK]{WRITTEN}",
        f"{THOUGHT}◁/think▷{WRITTEN}",
        f"<|channel>thought\n{THOUGHT}<channel|>{WRITTEN}",
        f"<|channel|>analysis<|message|>{THOUGHT}<|end|><|channel|>final<|message|>{WRITTEN}",
    ],
)
async def test_only_the_call_after_the_thinking_is_run(text, ledger):
    reply, _ = await reply_to(Answer(text=text), ledger)
    assert [call.name for call in calls_in(reply.message)] == ["read"]


@pytest.mark.parametrize(
    "text",
    [
        f"{THOUGHT}</think>",
        f"{THOUGHT}</think>I will not.",
        f"<think>{THOUGHT}",
        f"I could send {REJECTED}, but this is better: {WRITTEN}",
    ],
)
async def test_a_call_that_was_only_considered_gets_a_correction(text, ledger):
    reply, _ = await reply_to(Answer(text=text), ledger)
    assert not calls_in(reply.message) and "nothing was run" in reply.correction


async def test_thinking_that_is_cut_off_before_any_tag_runs_nothing(ledger):
    with Ollama(Answer(text=THOUGHT, finish_reason="length"), Answer(text=WRITTEN)) as server:
        async with open_client(ledger, server.environ, {server.model: {"tools": "json"}}) as models:
            reply = await models.complete(request(server.model, must_call=True))
    assert [call.name for call in calls_in(reply.message)] == ["read"]
    first, second = (body["options"]["num_predict"] for body in server.bodies)
    assert first == 8192 and 30_000 < second < 32_768


@pytest.mark.parametrize("before", ["", f"{THOUGHT}</think>"])
async def test_a_tag_inside_a_calls_arguments_is_data(before, ledger):
    arguments = {"path": f"<think>a</think>{REJECTED}"}
    text = before + json.dumps({"call": {"tool": "read", "arguments": arguments}})
    reply, _ = await reply_to(Answer(text=text), ledger)
    assert [json.loads(call.arguments) for call in calls_in(reply.message)] == [arguments]


async def test_thinking_is_no_part_of_a_plain_answer(ledger):
    answer = Answer(text=f"{THOUGHT}</think>\nIt is in a.py.")
    reply, _ = await reply_to(answer, ledger, must_call=False)
    assert reply.message == {"role": "assistant", "content": "It is in a.py."}
