import anyio

from coase.swarm.run.scheduler import StartPacer


async def test_a_few_tasks_start_at_once_and_the_rest_are_spaced_out():
    pacer, started, enough = StartPacer(), [], anyio.Event()

    async def start(number):
        await pacer.wait_to_start()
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
