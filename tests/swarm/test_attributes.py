"""No way of writing a file gets past `.gitattributes` or `.gitignore`."""

from tests.support.filters import commit_files, use_git_crypt, use_lfs
from tests.support.repositories import git
from tests.support.scripts import FINISH, call, task, when_told, write

RULES = "private/** filter=git-crypt\n*.bin filter=lfs -text\n*.bat eol=crlf\n*.csv text\n"


def test_no_commit_or_saved_draft_has_a_file_that_git_would_not_store(swarm, scripts):
    check = "grep -q $(printf '\\r') a.bat && grep -qx more old.bin"
    swarm.create({".gitignore": ".env\n"})
    use_lfs(swarm.root)
    use_git_crypt(swarm.root)
    files = {".gitattributes": RULES, "private/rent": "rent: hidden\n", "old.bin": "old\n"}
    commit_files(swarm.root, files)
    commands = "echo b: hidden > private/b; echo more >> old.bin; printf '1\\r\\n' > a.csv"
    scripts.plan(task("a", "**", check=check), task("quits", "**"))
    scripts["worker:a"] = [
        [write("private/a", "a: hidden\n"), write("a.bat", "echo\r\n"), write(".env", "A=1\n")],
        when_told("git ignores it", call("run", command=f"{commands}; cat private/rent; >.env")),
        when_told("never committed: .env", FINISH),
    ]
    scripts["worker:quits"] = [write("private/c", "c: hidden\n"), call("give_up", reason="No.")]
    state = swarm.run()

    assert swarm.state_of("a") == "verified" and swarm.receipt("quits").changed == ("private/c",)
    assert "rent: hidden" not in scripts.asked("worker", "a")[-1].seen
    assert "hidden" not in git(swarm.root, "cat-file", "--batch", "--batch-all-objects")
    git(swarm.root, "reset", "--hard", state.tip)
    git(swarm.root, "add", "--renormalize", ".")
    assert git(swarm.root, "status", "--porcelain", "--ignored") == ""
    expected = {"private/a": b"a: hidden\n", "private/b": b"b: hidden\n", "old.bin": b"old\nmore\n"}
    assert {path: (swarm.root / path).read_bytes() for path in expected} == expected


def test_decisions_and_the_guide_do_not_land_under_a_filter(swarm, scripts):
    swarm.create({".gitattributes": "docs/** filter=git-crypt\n"})
    scripts["planner:root"] = [
        call("decide", id="rows", title="Rows", topic="rows", text="Tuples."),
        when_told("No decision can be kept", call("guide", new="A note.")),
        when_told("No guide can be kept", call("give_up", reason="No.")),
    ]
    state = swarm.run()
    assert len(scripts.asked("planner", "root")) >= 3
    assert "docs" not in git(swarm.root, "ls-tree", state.tip)


def test_escape_codes_reach_no_commit_message_or_decision(swarm, scripts):
    loud = "\x1b[32mgreen\x1b]0;title\x07\x9b"
    swarm.create()
    scripts["planner:root"] = [
        call("decide", id="rows", title=loud, topic=loud, text=loud, scope=[loud]),
        call("guide", new=loud),
        call("delegate", tasks=[task("a", "a.txt", title=loud)]),
        FINISH,
    ]
    scripts["worker"] = [write("a.txt", "a\n"), call("finish", summary=loud)]
    swarm.run()
    history = git(swarm.root, "log", "--all", "--patch")
    assert "Decide: green" in history and "a.txt" in history
    assert not any(code in history for code in ("\x1b", "\x07", "\x9b", "\\e"))
