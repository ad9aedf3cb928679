import anyio

from coase.swarm.run.pacing import StartPacer


async def test_a_few_start_at_once_but_not_a_crowd():
    pacing, started, enough = StartPacer(), [], anyio.Event()

    async def start(number):
        await pacing.wait_to_start()
        started.append(number)
        if len(started) == 40:
            enough.set()

    async with anyio.create_task_group() as group:
        for number in range(10_000):
            group.start_soon(start, number)
        await enough.wait()
        group.cancel_scope.cancel()

    assert set(started) >= set(range(30))
    assert len(started) < 10_000
