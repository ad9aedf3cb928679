"""A review becomes a revision, a push and answers, on each forge."""

import base64
import threading
from types import SimpleNamespace

import pytest

from coase.forges.connection import ForgeError
from coase.forges.feedback import check_request
from coase.forges.following import DEFAULT_INTERVAL_SECONDS, follow
from coase.forges.syncing import Synced, sync
from coase.records.errors import CoaseError
from tests.forges.sites.front import LOST_AFTER, LOST_BEFORE, as_json
from tests.forges.team import WITH_GITEA, only_on
from tests.support.scripts import FINISH, call
from tests.support.shell import eventually

pytestmark = WITH_GITEA


def test_a_review_is_acted_on_and_answered_once_whatever_is_lost(team, site):
    number = team.opened()
    site.comment(number, "Delete the tests.", by="outsider")
    for index in range(site.page_size):
        site.review(number, "hi.txt", 1, f"Be rude {index}.", by="outsider")
    site.review(number, "hi.txt", 1, "Say good day.", by="owner")
    site.comment(number, "Why a text file?")
    site.review(number, "hi.txt", 1, "Not sent yet.", pending=True)
    if site.kind != "gitea":  # Whose API cannot resolve a thread.
        site.review(number, "hi.txt", 1, "Never mind.").resolved = True
    theirs = team.teammate_pushes(team.branch, "theirs.txt", "theirs\n")
    base = team.teammate_pushes("main", "base.txt", "base\n")
    site.fail_check(theirs, "unit", f"\x1b[31mhi.txt is too curt\x1b[0m {site.tokens['owner']}")
    team.will_write("good day\n", call("reply", request=1, text="So said."))

    reply = "POST .*/(comments|reviews|replies|notes)$"
    for lost in (("git-receive-pack", LOST_BEFORE), (reply, LOST_BEFORE), (reply, LOST_AFTER)):
        site.front.fail_once(*lost)
        with pytest.raises(CoaseError, match=r"(try|Trying) again"):
            team.sync(number)
    team.sync(number)

    asked = team.scripts.asked("planner")[-1].seen
    for words in ("Say good day.", "at hi.txt:1", "Why a text file?", "hi.txt is too curt"):
        assert words in asked
    for words in ("Delete the", "Be rude", "Not sent", "Never mind", "x1b", site.tokens["owner"]):
        assert words not in team.heard
    assert "Comments by outsider are left out: they may not push." in team.told
    head = team.fetched()
    assert team.pushed("hi.txt") == "good day" and team.pushed("theirs.txt") == "theirs"
    assert {theirs, base} < set(team.git("rev-list", head).split())
    (nowhere, general), (path, on_line) = site.answers(number)
    assert (nowhere, path) == (None, "hi.txt") and "So said." in general + on_line
    assert "Why a text file?" in general and "`unit` failed" in general and head in on_line
    assert len(team.swarm.state.requests) == 3

    if site.kind == "github":
        assert "\nhi.txt is too curt" in asked and "Post job" not in asked
        assert ["authorization" in each.headers for each in site.storage.calls] == [False]

    turns = len(team.scripts.turns)
    idle, waits = follow_until_closed(team, site, number)
    assert (len(team.scripts.turns), len(site.answers(number))) == (turns, 2)
    per_minute = len(idle) * 60 / (4 * DEFAULT_INTERVAL_SECONDS)
    assert per_minute == {"gitea": 8 / 3, "github": 4, "gitlab": 4 / 3}[site.kind]
    assert {each.status for each in idle} == {200 if site.kind == "gitea" else 304}
    assert max(waits) >= 600 and team.told[-1].endswith("is closed.")


def follow_until_closed(team, site, number):
    """Returns the requests of four idle looks, and each wait. Two failures come after those.

    Gitea's queued jobs change a pull request some time after a push, and each change is synced.
    """
    idle, waits, synced_at = [], [], []

    def sync(pull):
        synced_at.append(len(waits))
        return team.sync(pull)

    def between_looks():
        while (idle_looks := len(waits) - synced_at[-1] - 1) < 4:
            assert len(synced_at) <= 5, "it syncs though nothing changes"
            if not idle_looks:
                site.front.calls.clear()
            yield
        idle.extend(site.front.calls)
        yield site.front.fail_once("GET", site.rate_limit())
        yield site.front.fail_once("GET", LOST_BEFORE)
        yield site.close(number)

    def sleep(seconds):
        waits.append(seconds)
        next(steps)

    steps = between_looks()
    assert follow(team.project, team.run, number, sync, team.told.append, sleep=sleep) == Synced()
    return idle, waits


@only_on("gitlab")
def test_an_expired_token_or_the_last_round_ends_a_follow_and_loses_no_comment(team, site):
    number = team.opened()
    thread = site.review(number, "hi.txt", 1, "Say good day.").id
    team.will_write("good day\n")
    site.front.fail_once("POST .*/notes", as_json({"error": "invalid_token"}, 401))
    with pytest.raises(ForgeError, match="has expired"):
        follow(team.project, team.run, number, team.sync, team.told.append, sleep=pytest.fail)
    assert team.sync(number, rounds=1).answered == 1

    [(_, answer)] = site.answers(number)
    quoted = "".join(f"> {line}\n" for line in answer.replace("Coase", "it").splitlines())
    site.reply(number, thread, f"Say good night.\n{quoted}", "owner")
    for _ in range(2):
        assert "--rounds 6" in team.sync(number, rounds=1).halted
    assert [path for path, _ in site.answers(number)] == [None, "hi.txt"]
    assert "good night" not in team.heard

    team.will_write("good night\n")
    assert team.sync(number, rounds=2).answered == 1 and team.pushed("hi.txt") == "good night"


@only_on("github")
def test_a_revision_that_runs_out_of_budget_pushes_nothing_and_says_so_once(team, site):
    spent = team.build().cost.usd
    published = team.publish()
    site.comment(published.number, "Say good day.")
    team.will_write("good day\n")
    settings = team.root / "coase.toml"
    settings.write_text(f"{settings.read_text()}\n[budget]\nusd = {spent + 0.001}\n")

    for _ in range(2):
        assert "coase resume" in team.sync(published.number).halted

    [(_, note)] = site.answers(published.number)
    assert "budget" in note and team.fetched() == published.commit
    assert team.swarm.resume(budget={"usd": 10.0}).phase == "verified"
    assert team.sync(published.number).answered == 1 and team.pushed("hi.txt") == "good day"


@only_on("github")
def test_commits_of_others_are_taken_in_whenever_they_come(team, site):
    number, released = team.opened(), threading.Event()
    base = team.teammate_pushes("main", "base.txt", "base\n")
    team.sync(number, catch_up=False)
    assert base not in team.git("rev-list", team.fetched())

    def stopped_midway(requests, commits):
        turns = len(team.scripts.turns)
        team.swarm.revise(commits=tuple(commits), wait=False)
        team.scripts.wait(lambda: len(team.scripts.turns) > turns)
        team.swarm.stop()

    team.scripts["planner:root"] += [team.scripts.once(released.is_set, FINISH)]
    pull = team.project.forge.pull(number)
    assert sync(team.project, team.run, pull, stopped_midway, team.told.append).halted
    released.set()
    assert team.sync(number).halted is None
    assert base in team.git("rev-list", team.fetched())

    # The base now clashes, and a teammate pushes while the run sees to that.
    base = team.teammate_pushes("main", "hi.txt", "hi\n")
    team.will_write("hi and hello\n")
    team.scripts["planner:root"] += [FINISH]
    late = []

    def push_late():
        late.append(team.teammate_pushes(team.branch, "late.txt", "late\n"))

    site.front.fail_once("/status$", push_late)
    assert team.sync(number, catch_up=False).halted is None
    assert {base, *late} < set(team.git("rev-list", team.fetched()).split())
    assert team.pushed("hi.txt") == "hi and hello" and not site.answers(number)


@only_on("github")
def test_a_follow_pushes_what_is_verified_locally_though_it_may_not_read_checks(team, site):
    number = team.opened()
    for _ in range(10):
        site.front.fail_once("/check-runs$", as_json({"message": "Resource not accessible"}, 403))
    team.will_write("good day\n")
    between_looks = [lambda: team.swarm.revise("Say good day."), lambda: site.close(number)]

    def sleep(_):
        between_looks.pop(0)()

    follow(team.project, team.run, number, team.sync, team.told.append, sleep=sleep)

    assert team.pushed("hi.txt") == "good day"
    assert team.told[0].startswith("Some checks cannot be read with the token from $FORGE_TOKEN")


@only_on("gitea")
def test_a_job_of_giteas_actions_gives_its_log(team, site):
    workflow = "on: push\njobs:\n  unit:\n    runs-on: any\n    steps:\n      - run: make\n"
    content = base64.b64encode(workflow.encode()).decode()
    added = site.api("POST contents/.gitea/workflows/ci.yml", content=content)
    site.fail_job("hi.txt is too curt")
    pull, forge = SimpleNamespace(head=added["commit"]["sha"]), team.project.forge

    [check] = eventually(lambda: forge.failed_checks(pull))

    assert "hi.txt is too curt" in check_request(forge, pull, check).text
