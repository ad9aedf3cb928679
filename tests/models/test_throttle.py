import anyio
import pytest

from coase.models.failures import TransientFailure
from coase.models.throttle import Throttle

OVERLOADED = TransientFailure("HTTP 529", refusal=True)


async def admitted(throttle, callers):
    """How many of these callers get through at once."""
    inside = []

    async def call():
        async with throttle.slot():
            inside.append(call)
            await anyio.sleep_forever()

    async with anyio.create_task_group() as group:
        for _ in range(callers):
            group.start_soon(call)
        await anyio.wait_all_tasks_blocked()
        count = len(inside)
        group.cancel_scope.cancel()
    return count


async def fail_together(throttle, callers, failure):
    sent_at, all_sent = anyio.current_time(), anyio.Event()

    async def call():
        async with throttle.slot():
            await all_sent.wait()
            throttle.failed(failure, sent_at, tries=1)

    async with anyio.create_task_group() as group:
        for _ in range(callers):
            group.start_soon(call)
        await anyio.wait_all_tasks_blocked()
        all_sent.set()


async def test_calls_start_at_full_concurrency():
    assert await admitted(Throttle("host", [].append, initial_backoff=0), 1024) == 1024


@pytest.mark.parametrize("failure", [OVERLOADED, TransientFailure("no reply", timed_out=True)])
async def test_a_burst_of_refusals_halves_concurrency_once_and_successes_restore_it(failure):
    throttle = Throttle("host", [].append, initial_backoff=0)
    await fail_together(throttle, 16, failure)
    assert await admitted(throttle, 16) == 8
    for _ in range(8):
        throttle.succeeded(seconds=0)
    assert await admitted(throttle, 16) == 16


async def test_calls_settle_near_a_providers_limit_and_recover_once_it_lifts():
    throttle = Throttle("host", [].append, initial_backoff=0)
    limit, open_calls, taken, refused = 16, [], 0, 0

    async def agent():
        nonlocal taken, refused
        while True:
            async with throttle.slot():
                if len(open_calls) >= limit:
                    refused += 1
                    throttle.failed(OVERLOADED, anyio.current_time(), tries=1)
                    continue
                taken += 1
                open_calls.append(answered := anyio.Event())
                await answered.wait()
                throttle.succeeded(seconds=0)

    async def answer(rounds):
        """Answer four calls a round. Returns how many were open in each."""
        levels = []
        for _ in range(rounds):
            await anyio.wait_all_tasks_blocked()
            levels.append(len(open_calls))
            for _ in range(4):
                open_calls.pop(0).set()
        return levels

    async with anyio.create_task_group() as group:
        for _ in range(64):
            group.start_soon(agent)
        limited = await answer(15)
        assert sum(limited) / len(limited) > 0.7 * limit
        assert 0 < refused < 0.15 * taken
        limit = 64
        assert max(await answer(16)) == 64
        group.cancel_scope.cancel()


async def test_calls_are_spread_over_their_usual_length_but_only_after_a_refusal():
    throttle = Throttle("host", [].append, initial_backoff=0)
    throttle.succeeded(seconds=600)
    assert await admitted(throttle, 64) == 64
    await fail_together(throttle, 64, OVERLOADED)
    assert 0 < await admitted(throttle, 64) < 32


async def test_one_failed_request_does_not_slow_other_callers():
    throttle = Throttle("host", [].append, initial_backoff=600)
    await fail_together(throttle, 2, TransientFailure("HTTP 500"))
    assert await admitted(throttle, 16) == 16


async def test_an_outage_is_announced_once_and_one_call_probes_it():
    notices = []
    throttle = Throttle("host", notices.append, initial_backoff=0)
    for _ in range(2000):
        throttle.failed(OVERLOADED, anyio.current_time(), tries=1)
    assert await admitted(throttle, 16) == 1
    throttle.succeeded(seconds=0)
    throttle.succeeded(seconds=0)
    assert notices == [
        "Waiting for host: HTTP 529. Calls will be tried again.",
        "host is answering again.",
    ]


async def test_waits_double_up_to_a_minute_with_jitter_and_never_undercut_retry_after():
    throttle = Throttle("host", [].append, initial_backoff=0.5)

    def waits(failure, tries):
        return {throttle.failed(failure, anyio.current_time(), tries) for _ in range(20)}

    for tries, longest in ((1, 0.5), (2, 1), (5, 8), (5000, 60)):
        found = waits(TransientFailure("HTTP 500"), tries)
        assert len(found) > 1 and longest / 2 <= min(found) <= max(found) <= longest
    assert min(waits(TransientFailure("HTTP 429", retry_after=7), 1)) >= 7
