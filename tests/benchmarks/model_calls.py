"""Measures the daemon's CPU for a model call, with a scripted model in another process.

python -m tests.benchmarks.model_calls
"""

import json
import multiprocessing
import resource
import statistics
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import anyio

from coase.journal.ledger import Ledger
from coase.journal.store import Journal
from coase.models import backend
from coase.models.messages import ToolSpec
from tests.models.conversation import SCRIPTED, open_client, request, scripted_endpoints
from tests.support.model_server import Answer, ModelServer

LATENCY = 1.0
FIELD = {"type": "string", "description": "What it is. " * 4}
SCHEMA = {"type": "object", "properties": dict.fromkeys("abc", FIELD), "required": ["a"]}
TOOLS = tuple(ToolSpec(f"tool{n}", "What it does. " * 9, SCHEMA) for n in range(16))


def history(turns):
    """An opening of 6 KB, and 1.4 KB a turn."""
    messages = [
        {"role": "system", "content": "s " * 2000},
        {"role": "user", "content": "u " * 1000},
    ]
    for n in range(turns):
        function = {"name": "tool1", "arguments": json.dumps({"a": "x" * 300})}
        call = {"id": f"call_{n}", "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "line\n" * 200})
    return messages


def serve(pipe):
    def answer(body):
        time.sleep(LATENCY if body["model"] == "slow" else 0)
        return Answer([{"name": "tool1", "arguments": {"a": "x"}}])

    with ModelServer(answer) as server:
        pipe.send(server.url)
        pipe.recv()


@contextmanager
def remote_server():
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs,))
    process.start()
    try:
        yield SimpleNamespace(url=ours.recv())
    finally:
        ours.send("stop")
        process.join()


async def cpu_ms(call, times=20):
    began = time.process_time()
    for _ in range(times):
        await call()
    return (time.process_time() - began) / times * 1000


async def against_bare_litellm(models, url, turns):
    messages = history(turns)
    functions = [
        {"name": t.name, "description": t.description, "parameters": SCHEMA} for t in TOOLS
    ]

    async def bare():
        tools = [{"type": "function", "function": function} for function in functions]
        await backend.load().acompletion(
            "openai/bare", messages, tools=tools, api_base=url, api_key="none", max_tokens=4000
        )

    async def ours():
        await models.complete(request(SCRIPTED, messages, TOOLS))

    rounds = [(await cpu_ms(ours), await cpu_ms(bare)) for _ in range(5)]
    return {
        "cpu_ms": round(statistics.median(measured for measured, _ in rounds), 1),
        "times_bare_litellm": round(
            statistics.median(measured / baseline for measured, baseline in rounds), 2
        ),
    }


async def run_agents(models, agents, calls):
    stalls, messages = [], history(calls)

    async def record_stalls():
        while True:
            began = time.monotonic()
            await anyio.sleep(0.01)
            stalls.append(time.monotonic() - began - 0.01)

    async def agent(task):
        for turn in range(calls):
            await models.complete(request("openai/slow", messages[: 2 + 2 * turn], TOOLS, task))

    began, cpu = time.monotonic(), time.process_time()
    async with anyio.create_task_group() as watching:
        watching.start_soon(record_stalls)
        async with anyio.create_task_group() as group:
            for n in range(agents):
                group.start_soon(agent, f"task-{n}")
        watching.cancel_scope.cancel()
    elapsed, cpu = time.monotonic() - began, time.process_time() - cpu
    return {
        "times_critical_path": round(elapsed / (calls * LATENCY), 2),
        "cpu_ms": round(cpu / (agents * calls) * 1000, 1),
        "core_share": round(cpu / elapsed, 2),
        "longest_stall_ms": round(max(stalls) * 1000),
    }


async def estimate(ledger, server):
    endpoints = scripted_endpoints(server)
    endpoints["openai/slow"] = endpoints[SCRIPTED]
    async with open_client(ledger, {}, endpoints, usd=1e6) as models:
        await models.prepare(endpoints)
        figures = {
            "first_call_cpu_ms": round(await cpu_ms(lambda: run_agents(models, 1, 1), times=1))
        }
        for turns in (0, 20, 60):
            figures[f"after_{turns}_turns"] = await against_bare_litellm(models, server.url, turns)
        figures["64_agents_20_calls"] = await run_agents(models, 64, 20)
        figures["1024_agents_1_call"] = await run_agents(models, 1024, 1)
    return figures


def main():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    with (
        remote_server() as server,
        tempfile.TemporaryDirectory() as folder,
        Journal(Path(folder, "journal.sqlite")) as journal,
    ):
        print(json.dumps(anyio.run(estimate, Ledger(journal, "run"), server)))


if __name__ == "__main__":
    main()
