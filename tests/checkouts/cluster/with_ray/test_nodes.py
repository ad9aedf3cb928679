"""The data that nodes receive, and pools on nodes that are unusable, full, new or lost."""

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


def packs(cluster, workspace):
    found = cluster.cached(
        f"{node_cache_name(workspace.places)}/mirrors/*/.git/objects/pack/*.pack"
    )
    return sorted(each.stat().st_size for each in found)


async def test_nodes_get_what_they_lack_and_no_key(make_workspace, cluster):
    name = hashlib.sha256(LARGE.encode()).hexdigest()
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{name}\nsize {len(LARGE)}\n"
    workspace = make_workspace({"large": LARGE, "lfs": pointer, "a": "1"})
    stored = workspace.root / ".git/lfs/objects" / name[:2] / name[2:4] / name
    stored.parent.mkdir(parents=True)
    stored.write_text(LARGE)
    (workspace.root / ".env").write_text("A=1\n")
    git(workspace.root, "tag", "--annotate", "--message=First", "v1")
    moved = workspace.repository.commit(workspace.draft().base, edits({"a": "2"}), "Second")
    async with workspace.pool("off", run={"copy": [".env"]}, env=["OPENAI_API_KEY"]) as pool:
        look = f"! test -e '{workspace.root}' && cmp large lfs && git describe && cat .env"
        assert await output(pool, workspace.draft(), look) == "v1\nA=1"
        [whole] = packs(cluster, workspace)
        assert await output(pool, Draft(moved), "git log --format=%s; cat a") == "Second\nStart\n2"
        seen = await output(pool, Draft(moved), f"env; echo {KEY} {NODE_KEY}")
    difference, unchanged = packs(cluster, workspace)
    assert difference < 1000 < len(LARGE) // 3 < whole == unchanged
    assert "API_KEY" not in seen and "RAY_" not in seen
    assert seen.endswith("\n[redacted] [redacted]")
    assert "ray" not in sys.modules


async def test_an_address_where_nothing_answers_is_named(make_workspace):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        with pytest.raises(ClusterError, match=f"Nothing answers at {address} .Connection refused"):
            async with make_workspace(address=address).pool():
                pass


async def test_many_commits_leave_few_packs_and_all_their_history(make_workspace, cluster):
    workspace = make_workspace()
    tip = workspace.draft().base
    async with workspace.pool() as pool:
        for number in range(60):
            tip = workspace.repository.commit(tip, edits({"a": str(number)}), "Count")
            assert await output(pool, Draft(tip), "cat a") == str(number)
        assert (
            await output(pool, workspace.draft(), f"git log -p {tip.commit} | grep -c Count")
            == "60"
        )
    assert len(packs(cluster, workspace)) <= 40


async def test_a_clone_that_is_deepened_shows_its_whole_history(make_workspace, tmp_path):
    origin = make_workspace({"a": "1"})
    git(origin.root, "commit", "--allow-empty", "--message=Second")
    workspace = ScratchWorkspace(tmp_path / "other", address=origin.address)
    git(workspace.root, "fetch", "--depth=1", origin.root.as_uri(), "main")
    git(workspace.root, "reset", "--hard", "FETCH_HEAD")
    for history in ("Second", "Second\nStart"):
        async with workspace.pool() as pool:
            for owner in ("worker", "verifier"):
                assert (
                    await output(pool, workspace.draft(), "git log --format=%s", owner) == history
                )
        git(workspace.root, "fetch", "--depth=9", origin.root.as_uri(), "main")


async def test_capacity_follows_the_cluster(make_workspace, cluster):
    workspace = make_workspace()
    cluster.kill_node("two")
    with BlockingCommand() as blocker:
        async with (
            workspace.pool("off", run={"workers": 20}) as pool,
            anyio.create_task_group() as group,
        ):

            async def calls(count):
                for _ in range(count):
                    group.start_soon(output, pool, workspace.draft(), blocker.command)
                return [await anyio.to_thread.run_sync(blocker.accept) for _ in range(count)]

            first = await calls(2)
            group.start_soon(output, pool, workspace.draft(), blocker.command)  # It has to wait.
            await anyio.to_thread.run_sync(cluster.add, "three", 3)
            later = [await anyio.to_thread.run_sync(blocker.accept), *await calls(2)]
            for call in (*first, *later):
                call.answer("")
    assert [call.node for call in (*first, *later)] == ["one"] * 2 + ["three"] * 3


async def test_a_cluster_with_no_cpu_free_times_out(make_workspace, cluster, monkeypatch):
    workspace = make_workspace()
    cluster.kill_node("two")
    with BlockingCommand() as blocker:
        async with workspace.pool("off") as first_pool, anyio.create_task_group() as group:
            for owner in "ab":
                group.start_soon(output, first_pool, workspace.draft(), blocker.command, owner)
            calls = [await anyio.to_thread.run_sync(blocker.accept) for _ in "ab"]
            async with workspace.pool("off") as second_pool:
                assert await output(second_pool, workspace.draft(), "echo 1", "verifier") == "1"
                monkeypatch.setattr(remote, "PLACEMENT_SECONDS", 1)
                with pytest.raises(ClusterError, match="no room for a checkout"):
                    await run(second_pool, workspace.draft(), "true")
            for call in calls:
                call.answer("")


async def test_a_command_that_always_loses_its_checkout_fails_after_three_tries(make_workspace):
    workspace = make_workspace({"a": "1"})
    async with workspace.pool("off") as pool:
        with pytest.raises(ClusterError, match="for worker, lost its checkout 3 times"):
            await run(pool, workspace.draft(), "rm a; kill -9 $PPID")
        assert await output(pool, workspace.draft(), "cat a") == "1"


async def test_unusable_nodes_are_left_out_and_named(make_workspace, cluster, tmp_path):
    workspace = make_workspace()
    other = cluster.folder("other-version/coase-0.0.1.dist-info")
    (other / "METADATA").write_text("Name: coase\nVersion: 0.0.1\n")
    cluster.add("old", PYTHONPATH=str(other.parent))
    cluster.add("bare", PATH=str(Path(sys.executable).parent))
    cluster.kill_node("two")
    async with workspace.pool() as pool:
        assert (await output(pool, workspace.draft(), "echo $HOME")).endswith("/one")
        whole, bare, old = pool.notes
    assert whole == f"Commands run at {cluster.address}, on 1 node with 2 CPUs."
    assert bare.startswith("Left out: bare. Coase needs git")
    assert old.startswith("Left out: old. It has Coase 0.0.1. Install Coase")

    (tmp_path / "config/coase").mkdir(parents=True)
    settings = f'cluster.address = "{cluster.address}"\nmodels.worker = "openai/gpt-5.4-mini"\n'
    (tmp_path / "config/coase/config.toml").write_text(settings)
    with Shell(workspace.root, tmp_path) as shell:
        found = [each for each in shell.json("doctor", expect=1) if each["topic"] == "cluster"]
    assert [(each["verdict"], each["text"]) for each in found] == [
        ("ok", whole),
        ("note", bare),
        ("note", old),
    ]

    cluster.kill_node("one")
    with pytest.raises(ClusterError, match=r"(?s)No node .* can run commands.*bare.*old"):
        async with workspace.pool() as pool:
            await run(pool, workspace.draft(), "true")


@pytest.mark.local
async def test_the_ray_client_works_and_a_lost_head_is_named(make_workspace, monkeypatch):
    monkeypatch.setenv("GRPC_ENABLE_FORK_SUPPORT", "0")  # Or its server often fails to fork.
    workspace = make_workspace({"large": LARGE}, address="ray://127.0.0.1:10001")
    with Cluster(ray_client_server_port=10001) as cluster, BlockingCommand() as blocker:
        cluster.add("far")
        eventually(lambda: _is_listening(10001))
        async with workspace.pool("off") as pool:
            assert (await run(pool, workspace.draft(), "mv large a")).edits[
                "a"
            ].content == LARGE.encode()
            async with anyio.create_task_group() as group:
                group.start_soon(run, pool, workspace.draft(), blocker.command)
                call = await anyio.to_thread.run_sync(blocker.accept)
                group.cancel_scope.cancel()
            call.wait_until_ended()
            assert await output(pool, workspace.draft(), "ls") == "large"
            cluster.kill_node("head")
            with pytest.raises(ClusterError, match=workspace.address):
                await run(pool, workspace.draft(), "true")


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_examiners_and_authors_on_one_node_see_nothing_of_each_other(make_workspace, cluster):
    workspace = make_workspace({".gitignore": "left\n"})
    cluster.kill_node("two")
    work = workspace.repository.commit(workspace.draft().base, edits({"a": "work-17\n"}), "Work")
    exam = workspace.draft({"exam1": "exam-17\n"})
    # Setup is what can write to the package cache.
    setup = 'cat a exam1 > left; mkdir -p "$UV_CACHE_DIR"; cp left "$UV_CACHE_DIR/left$$"'
    look = (
        '(grep -rsah -e -17 . ../../.. "$UV_CACHE_DIR"; git cat-file --batch-all-objects --batch) '
        "| grep -aoE '(work|exam)-17' | sort -u"
    )
    async with workspace.pool(run={"setup": setup}) as pool:
        for _ in range(2):
            assert await output(pool, Draft(work), look) == "work-17"
            assert await output(pool, exam, look, "exam-1") == "exam-17"
        assert await output(pool, Draft(work), look, "verifier") == "work-17"
