"""A checkout that is lent to a guest."""

import psutil

from coase.checkouts.jobs import HarnessCommand
from tests.support.checkouts import output


async def test_a_guest_converses_keeps_no_command_waiting_and_leaves_nothing(make_site, mode):
    site = make_site({"a": "text"})
    script = "setsid sleep 600 & read word; echo $word; wait"
    guest = HarnessCommand(("/bin/sh", "-c", script), {}, (), ())

    async with site.pool(mode, run={"workers": 1}) as pool, pool.lease("guest") as loan:
        await loan.sync(site.draft(), "")
        before = set(psutil.Process().children(recursive=True))
        async with loan.start_harness(guest) as stay:
            await stay.input.send(b"hello\n")
            assert await stay.output.receive() == b"hello\n"
            started = set(psutil.Process().children(recursive=True)) - before
            assert await output(pool, site.draft(), "cat a") == "text"

        assert len(started) >= 3 and not any(each.is_running() for each in started)
