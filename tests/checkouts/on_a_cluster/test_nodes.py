"""What nodes are sent, and what becomes of a pool when they are unfit, full, new or lost."""

import hashlib
import random
import socket
import sys
from pathlib import Path

import anyio
import pytest

from coase.checkouts.cluster import remote
from coase.checkouts.cluster.uploads import node_cache_name
from coase.records.errors import ClusterError
from coase.trunk.draft import Draft
from tests.support.blocking_command import BlockingCommand
from tests.support.checkouts import KEY, ScratchWorkspace, output, run
from tests.support.cluster import NODE_KEY, Cluster
from tests.support.repositories import edits, git
from tests.support.shell import Shell, eventually

LARGE = random.Random(0).randbytes(1 << 21).hex("\n", 32)


def packs(cluster, site):
    found = cluster.kept(f"{node_cache_name(site.places)}/mirrors/*/.git/objects/pack/*.pack")
    return sorted(each.stat().st_size for each in found)


async def test_nodes_get_what_they_lack_and_no_key(make_site, cluster):
    name = hashlib.sha256(LARGE.encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {len(LARGE)}\n"
    site = make_site({"large": LARGE, "lfs": pointer, "a": "1"})
    stored = site.root / ".git/lfs/objects" / name[:2] / name[2:4] / name
    stored.parent.mkdir(parents=True)
    stored.write_text(LARGE)
    (site.root / ".env").write_text("A=1\n")
    git(site.root, "tag", "--annotate", "--message=First", "v1")
    moved = site.repository.commit(site.draft().base, edits({"a": "2"}), "Second")
    async with site.pool("off", run={"copy": [".env"]}, env=["OPENAI_API_KEY"]) as pool:
        look = f"! test -e '{site.root}' && cmp large lfs && git describe && cat .env"
        assert await output(pool, site.draft(), look) == "v1\nA=1"
        [whole] = packs(cluster, site)
        assert await output(pool, Draft(moved), "git log --format=%s; cat a") == "Second\nStart\n2"
        seen = await output(pool, Draft(moved), f"env; echo {KEY} {NODE_KEY}")
    difference, unchanged = packs(cluster, site)
    assert difference < 1000 < len(LARGE) // 3 < whole == unchanged
    assert "API_KEY" not in seen and "RAY_" not in seen
    assert seen.endswith("\n[redacted] [redacted]")
    assert "ray" not in sys.modules


async def test_an_address_where_nothing_answers_is_named(make_site):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"Nothing answers at {address} .Connection refused"):
            async with make_site(address=address).pool():
                pass


async def test_many_commits_leave_few_packs_and_all_their_history(make_site, cluster):
    site = make_site()
    tip = site.draft().base
    async with site.pool() as pool:
        for number in range(60):
            tip = site.repository.commit(tip, edits({"a": str(number)}), "Count")
            assert await output(pool, Draft(tip), "cat a") == str(number)
        assert await output(pool, site.draft(), f"git log -p {tip.commit} | grep -c Count") == "60"
    assert len(packs(cluster, site)) <= 40


async def test_a_clone_that_is_deepened_shows_its_whole_history(make_site, tmp_path):
    origin = make_site({"a": "1"})
    git(origin.root, "commit", "--allow-empty", "--message=Second")
    site = ScratchWorkspace(tmp_path / "other", address=origin.address)
    git(site.root, "fetch", "--depth=1", origin.root.as_uri(), "main")
    git(site.root, "reset", "--hard", "FETCH_HEAD")
    for history in ("Second", "Second\nStart"):
        async with site.pool() as pool:
            for owner in ("worker", "verifier"):
                assert await output(pool, site.draft(), "git log --format=%s", owner) == history
        git(site.root, "fetch", "--depth=9", origin.root.as_uri(), "main")


async def test_capacity_follows_the_cluster(make_site, cluster):
    site = make_site()
    cluster.lose("two")
    with BlockingCommand() as board:
        async with (
            site.pool("off", run={"workers": 20}) as pool,
            anyio.create_task_group() as group,
        ):

            async def calls(count):
                for _ in range(count):
                    group.start_soon(output, pool, site.draft(), board.command)
                return [await anyio.to_thread.run_sync(board.accept) for _ in range(count)]

            first = await calls(2)
            group.start_soon(output, pool, site.draft(), board.command)  # It has to wait.
            await anyio.to_thread.run_sync(cluster.add, "three", 3)
            later = [await anyio.to_thread.run_sync(board.accept), *await calls(2)]
            for call in (*first, *later):
                call.answer("")
    assert [call.node for call in (*first, *later)] == ["one"] * 2 + ["three"] * 3


async def test_a_cluster_with_no_cpu_free_is_not_waited_for_for_ever(
    make_site, cluster, monkeypatch
):
    site = make_site()
    cluster.lose("two")
    with BlockingCommand() as board:
        async with site.pool("off") as greedy, anyio.create_task_group() as group:
            for owner in "ab":
                group.start_soon(output, greedy, site.draft(), board.command, owner)
            calls = [await anyio.to_thread.run_sync(board.accept) for _ in "ab"]
            async with site.pool("off") as late:
                assert await output(late, site.draft(), "echo 1", "verifier") == "1"
                monkeypatch.setattr(remote, "PLACEMENT_SECONDS", 1)
                with pytest.raises(ClusterError, match="no room for a checkout"):
                    await run(late, site.draft(), "true")
            for call in calls:
                call.answer("")


async def test_a_command_that_always_loses_its_checkout_is_not_tried_for_ever(make_site):
    site = make_site({"a": "1"})
    async with site.pool("off") as pool:
        with pytest.raises(ClusterError, match="for worker, lost its checkout 3 times"):
            await run(pool, site.draft(), "rm a; kill -9 $PPID")
        assert await output(pool, site.draft(), "cat a") == "1"


async def test_unfit_nodes_are_left_out_and_named(make_site, cluster, tmp_path):
    site = make_site()
    other = cluster.folder("other-version/coase-0.0.1.dist-info")
    (other / "METADATA").write_text("Name: coase\nVersion: 0.0.1\n")
    cluster.add("old", PYTHONPATH=str(other.parent))
    cluster.add("bare", PATH=str(Path(sys.executable).parent))
    cluster.lose("two")
    async with site.pool() as pool:
        assert (await output(pool, site.draft(), "echo $HOME")).endswith("/one")
        whole, bare, old = pool.notes
    assert whole == f"Commands run at {cluster.address}, on 1 node with 2 CPUs."
    assert bare.startswith("Left out: bare. Coase needs git")
    assert old.startswith("Left out: old. It has Coase 0.0.1. Install Coase")

    (tmp_path / "config/coase").mkdir(parents=True)
    settings = f'cluster.address = "{cluster.address}"\nmodels.worker = "openai/gpt-5.4-mini"\n'
    (tmp_path / "config/coase/config.toml").write_text(settings)
    with Shell(site.root, tmp_path) as shell:
        found = [each for each in shell.json("doctor", expect=1) if each["topic"] == "cluster"]
    assert [(each["verdict"], each["text"]) for each in found] == [
        ("ok", whole),
        ("note", bare),
        ("note", old),
    ]

    cluster.lose("one")
    with pytest.raises(ClusterError, match=r"(?s)No node .* can run commands.*bare.*old"):
        async with site.pool() as pool:
            await run(pool, site.draft(), "true")


@pytest.mark.local
async def test_the_ray_client_works_and_a_lost_head_is_named(make_site, monkeypatch):
    monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")  # Or its server often fails to fork.
    site = make_site({"large": LARGE}, address="ray://127.0.0.1:10001")
    with Cluster(ray_client_server_port=10001) as cluster, BlockingCommand() as board:
        cluster.add("far")
        eventually(lambda: _answers(10001))
        async with site.pool("off") as pool:
            assert (await run(pool, site.draft(), "mv large a")).edits[
                "a"
            ].content == LARGE.encode()
            async with anyio.create_task_group() as group:
                group.start_soon(run, pool, site.draft(), board.command)
                call = await anyio.to_thread.run_sync(board.accept)
                group.cancel_scope.cancel()
            call.wait_until_ended()
            assert await output(pool, site.draft(), "ls") == "large"
            cluster.lose("head")
            with pytest.raises(ClusterError, match=site.address):
                await run(pool, site.draft(), "true")


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
