"""What agents' tools show and accept, over a whole run."""

import re

from coase.records.files import SYMLINK, File
from tests.support.scripts import FINISH, call, task, when_told, write
from tests.support.swarm import race

NEXT_MONTH = "#!/bin/bash\necho $((10#$1 + 1))\n"  # Valid, but the grammar rejects it.
DOUBTED = when_told("if the code is right, `finish` again", FINISH)


def test_code_that_a_grammar_rejects_lands_when_its_author_insists(swarm, scripts):
    swarm.create({})
    scripts.plan(task("a", "*", check='test "$(bash next.sh 08)" = 9'))
    scripts["worker"] = [write("next.sh", NEXT_MONTH), FINISH, DOUBTED]

    assert swarm.run().phase == "verified"


def test_an_arbiter_can_insist_too(swarm, scripts):
    swarm.create({"next.sh": "echo 1\n"})
    scripts.plan(*race(swarm, write("next.sh", "echo 2\n"), write("next.sh", "echo 3\n")))
    scripts["arbiter"] = [write("next.sh", NEXT_MONTH), FINISH, DOUBTED]

    assert (swarm.run().phase, swarm.landed("next.sh")) == ("verified", NEXT_MONTH.strip())


def test_agents_get_bash_with_pipefail_and_the_users_check_keeps_its_meaning(swarm, scripts):
    swarm.create({}, run={"verify": "false | true"})
    scripts.plan(task("a", "**", check="[[ -d shop/cart ]] && cat done | wc -c"))
    scripts["worker"] = [
        call("run", command="mkdir -p shop/{cart,stock}; touch shop/cart/a; false | tail"),
        when_told("Exit status 1.", call("run", command="yes | head -1")),
        when_told("had read enough", FINISH),
        when_told("No such file", write("done", "")),
        FINISH,
    ]

    assert swarm.run().phase == "verified"
    assert len(scripts.asked("worker")) == 5


def test_a_linked_agents_file_reaches_agents(swarm, scripts):
    swarm.create({"AGENTS.md": File(b"CLAUDE.md", SYMLINK), "CLAUDE.md": "Prices are in cents.\n"})
    scripts.plan(task("a", "a"))
    scripts["worker"] = [when_told("Prices are in cents.", write("a", "")), FINISH]

    assert swarm.run().phase == "verified"


def test_a_search_of_the_spec_shows_whole_paragraphs_unless_they_are_many(swarm, scripts):
    paragraphs = [
        f"Rule {n} {'applies to each parcel, ' * 40}but not to letters." for n in range(50)
    ]
    swarm.create()
    scripts["planner"] = [call("spec", pattern="Rule 7 "), call("spec", pattern="Rule [0-9]")]

    swarm.run("# Rules\n\n" + "\n\n".join(paragraphs))

    few, many = (each.latest for each in scripts.turns[1:3])
    assert few == f"[rules] {paragraphs[7]}"
    assert many.count("] Rule ") == many.count("left out") == 50


def test_a_long_section_and_a_long_file_are_read_without_gaps_in_a_small_window(swarm, scripts):
    rules = [f"Rule {number} applies to each parcel." for number in range(380)]
    swarm.create({"rules": "\n".join(rules)}, window=16_000)
    scripts["planner"] = [[call("spec", section="rules", page=n) for n in (1, 2)]]
    scripts["planner"][0].append(call("read", path="rules"))

    swarm.run("# Rules\n\n" + "\n".join(rules))

    *pages, read = (each["content"] for each in scripts.turns[1].request["messages"][3:6])
    for text in ("".join(pages), read):
        numbers = [int(each) for each in re.findall(r"Rule (\d+) ", text)]
        assert numbers == list(range(max(len(numbers), 100)))
    assert "Read on with page=3" in pages[1]
