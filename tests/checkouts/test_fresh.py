"""A fresh check runs as in a new clone."""

from coase.checkouts.pool import VERIFIER


async def test_a_fresh_check_has_no_old_output_and_follows_setup(make_workspace):
    workspace = make_workspace({".gitignore": "out/\n", "kept": "kept\n"})
    look = "cat kept out/*; git status --short; echo built > out/old"
    async with workspace.pool(run={"setup": "mkdir -p out; echo setup >> out/log"}) as pool:
        results = [
            await pool.check(workspace.draft(), look, owner=VERIFIER, timeout=120, fresh=fresh)
            for fresh in (False, False, True, False)
        ]
    new, used = ["kept", "setup"], ["kept", "setup", "built"]
    assert [each.output.split() for each in results] == [new, used, new, used]
