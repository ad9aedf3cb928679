"""Finds what a run's green commit lacks: unbuilt sections and unverified changes."""

from itertools import takewhile

from coase.journal.landings import Landing
from coase.journal.progress import TaskProgress
from coase.journal.state import RunState
from coase.records.runs import USER
from coase.spec.sections import Section, Spec


def missing_sections(state: RunState) -> list[Section]:
    """The topmost sections to build that no task on the green commit covers."""
    spec = Spec(state.start.documents)
    wanted = state.start.sections_to_build(spec.wanted)
    # Tasks need not name sections if there is only one, or if the run has no planner.
    coverage_optional = len(wanted) <= 1 or not state.tasks.declare_sections
    if coverage_optional and state.phase == "verified" and not state.set_aside:
        return []
    green = _tasks_in_green(state)
    later = tasks_after_green(state)
    done = (each for each in state.tasks.values() if _is_done(state, each, green, later))
    covered = [id for each in done for id in each.task.covers]
    return [spec.sections[id] for id in spec.uncovered(wanted, covered)]


def unverified_changes(state: RunState) -> int:
    """How many changes, other than the user's commits, have landed since the green commit."""
    return sum(each.task != USER for each in _changes_after_green(state))


def _changes_after_green(state: RunState) -> list[Landing]:
    landings = (each for each in state.landings.latest_first() if each.changed)
    return list(takewhile(lambda each: each.commit != state.green, landings))


def tasks_after_green(state: RunState) -> set[str]:
    """The tasks with work that the green commit lacks, even if their own check has passed."""
    return {each.task for each in state.landings.since(state.green) if each.kind == "work"}


def _tasks_in_green(state: RunState) -> set[str]:
    landings = [each for each in state.landings.oldest_first() if each.changed]
    green = landings[: len(landings) - len(_changes_after_green(state))]
    undone = {each.undoes for each in green}
    return {each.task for each in green if each.kind != "undo" and each.change not in undone}


def _is_done(state: RunState, progress: TaskProgress, green: set[str], later: set[str]) -> bool:
    """A planner's own commits are decisions, so it is done only when the tasks below it are."""
    below = [state.tasks[child] for child in progress.children]
    if any(each.id in later for each in (progress, *state.tasks.descendants(progress.id))):
        return False
    if not progress.task.delegates:
        return progress.state == "verified" or (progress.on_trunk and progress.id in green)
    done = all(_is_done(state, each, green, later) for each in below)
    return progress.state == "verified" or (progress.on_trunk and done)
