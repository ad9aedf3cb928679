"""A spec far larger than any model's context."""

import json
import random
import re

from tests.support.model_server import Answer
from tests.support.scripts import FINISH, call, delegate, task, when_told, write

WINDOW, PARTS, CHAPTERS = 32_000, 4, 200
WORDS = ("each", "row", "of", "the", "table", "holds", "one", "value", "unless", "otherwise")


def manual():
    """800 pages of 500 words, each page a chapter."""
    choose = random.Random(0).choices
    return "".join(
        f"# Chapter {n}\n\n{' '.join(choose(WORDS, k=500))}.\n\nRule {n} holds.\n\n"
        for n in range(PARTS * CHAPTERS)
    )


def chapters(first, count):
    return f"chapter-{first}..chapter-{first + count - 1}"


def test_800_pages_are_planned_and_covered_within_32000_tokens(swarm, scripts):
    swarm.create(window=WINDOW)
    parts = [
        task(f"part{n}", "**", kind="plan", covers=[chapters(n * CHAPTERS, CHAPTERS)])
        for n in range(PARTS)
    ]
    reading = iter(range(0, 80, 5))  # More than the context holds, so that it is compressed.
    rest = iter([delegate(*parts[:-1]), FINISH, when_told("chapter-600", delegate(parts[-1]))])
    scripts["planner:root"] = lambda turn: (
        next((call("spec", section=chapters(first, 5)) for first in reading), None)
        or next(rest, FINISH)
    )
    scripts["compressor"] = lambda turn: Answer(text="I have read some chapters.")

    def divide(turn):
        first = re.search(r"^chapter-(\d+) ", turn.seen, re.MULTILINE)[1]
        return delegate(task(f"from{first}", "**", covers=[chapters(int(first), CHAPTERS)]))

    scripts["planner"] = [divide, FINISH]
    scripts["worker"] = [
        lambda turn: call("spec", pattern=f"Rule {turn.task.removeprefix('from')} "),
        lambda turn: [write(turn.task, turn.latest), FINISH],
    ]

    run = swarm.run(manual())

    assert (run.phase, run.set_aside) == ("verified", {})
    assert swarm.landed("from600") == "[chapter-600] Rule 600 holds."
    assert scripts.asked("compressor")
    # English runs at over four characters to a token.
    assert max(len(json.dumps(each.request)) for each in scripts.turns) < 4 * (WINDOW - 4000)
