"""Says what a check that already fails means for a run, before the run spends anything."""

from collections.abc import Iterator, Set

from coase.records.verdicts import (
    NO_TESTS,
    PROBLEMS,
    STOPPED_EARLY,
    UNNAMED,
    WHOLE_CHECK,
    Blocker,
    Caveat,
)


def excusable(failing: Set[str]) -> tuple[str, ...]:
    """A failed build, an early stop and an empty suite hide other failures, so none is excused."""
    return tuple(sorted(failing - set(PROBLEMS.values())))


def red_base_warnings(failing: Set[str]) -> Iterator[str]:
    if failing & {WHOLE_CHECK, STOPPED_EARLY}:
        yield str(Caveat(kind="unnamed_failure"))
    for kind, name in PROBLEMS.items():
        if name in failing:
            advice = "That cannot be excused: the run has to fix it, or needs another `--verify`."
            yield f"{Blocker(kind=kind)} {advice}"
    if failing & UNNAMED - {NO_TESTS}:
        unless = " or excused" if WHOLE_CHECK in failing else ""
        yield f"Until that is fixed{unless}, `coase apply` has nothing to take."
