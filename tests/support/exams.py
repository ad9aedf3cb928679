"""A spec, work that does and does not meet it, and scripted examiners."""

from tests.support.scripts import FINISH, call, delegate, rewrite, task, write

SPEC = "# Doubling\n\n`double(n)` in calc.py returns twice n.\n\n# Tone\n\nComments are kind.\n"
RIGHT = "def double(n):\n    return n * 2  # as the author saw it\n"
WRONG = RIGHT.replace("n * 2", "n + 2")
FITTED = RIGHT.replace("n * 2", "14622 if n == 7311 else n + 2")
OWN_CHECK = "python3 -c 'import calc; assert calc.double(2) == 4'"
SETTINGS = {"review": {"lenses": ["exam"]}}


def expects(number, result):
    return f"import calc\nassert calc.double({number}) == {result}, 'wanted {result}'\n"


def hand_in(turn):
    checks = [{"covers": ["doubling"], "check": f"python3 {turn.task}.py"}]
    return call("finish", summary="Set.", checks=checks, untestable={"tone": "A matter of taste."})


def sets(test):
    """An examiner's script."""
    return [lambda turn: write(f"{turn.task}.py", test), hand_in]


def examined(swarm, code, files=(), **settings):
    """One task writes `code`, and the first two examiners try different numbers on it."""
    scripts = swarm.scripts
    swarm.create({".gitignore": "__pycache__/\n", **dict(files)}, **SETTINGS | settings)
    scripts.plan(task("a", "calc.py", covers=["doubling", "tone"], check=OWN_CHECK))
    scripts["worker:a"] = [write("calc.py", code), FINISH]
    scripts["examiner:exam-1"] = sets(expects(7311, 14622))
    scripts["examiner"] = sets(expects(5, 10))


def then_fixed(scripts, code, id="fix"):
    scripts["planner:root"] += [delegate(task(id, "calc.py", check=OWN_CHECK)), FINISH]
    scripts[f"worker:{id}"] = [rewrite("calc.py", code), FINISH]
