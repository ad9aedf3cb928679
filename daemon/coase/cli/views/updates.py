"""Reports the changes in a run between one status and the next."""

from collections.abc import Iterator

from coase.api.status import Status
from coase.cli.views.coordination import question
from coase.cli.views.labels import name_list, state_label
from coase.records.amounts import cost, duration
from coase.records.tasks import TaskState
from coase.records.text import one_line
from coase.reports.lines import Line, Span, paragraph


class Updates:
    """Remembers what it has reported, so that each thing is shown once."""

    def __init__(self, notices_read: int = 0) -> None:
        self._notices_read = notices_read
        self._questions: set[str] = set()
        self._merges: set[str] = set()
        self._states: dict[str, tuple[TaskState, int]] = {}
        self._examiners: dict[str, str] = {}
        self._failed_sections: list[str] = []

    def for_user(self, status: Status) -> Iterator[Line]:
        for notice in status.notices[self._notices_read :]:
            yield from paragraph(notice)
        self._notices_read = len(status.notices)
        for asked in status.questions:
            if asked.id not in self._questions:
                self._questions.add(asked.id)
                yield from question(asked, status.run)
        for merge in status.pending_merges:
            if merge.id not in self._merges:
                self._merges.add(merge.id)
                command = Span(f"coase merges show {merge.id} --run {status.run}", "cyan")
                yield [f"The arbiter merged {one_line(merge.path)}. See ", command]

    def for_tasks(self, status: Status) -> Iterator[Line]:
        stamp = f"[{duration(status.seconds):>7} {cost(status.cost):>7}] "
        for task in status.tasks:
            before, self._states[task.id] = self._states.get(task.id), (task.state, task.attempts)
            if before != self._states[task.id]:
                remark = task.blocker or (task.title if before is None else "")
                about = f": {one_line(remark, 200)}" if remark else ""
                yield [Span(stamp, "dim"), f"{task.id} ", state_label(task.state), about]
        yield from ([Span(stamp, "dim"), *line] for line in self._of_exam(status))

    def _of_exam(self, status: Status) -> Iterator[Line]:
        for each in status.examiners:
            if self._examiners.get(each.id) != each.state:
                self._examiners[each.id] = each.state
                about = f": {one_line(each.reason, 200)}" if each.reason else ""
                yield [f"{each.id} ", state_label(each.state), about]
        failed = [each.id for each in status.sections if each.state == "failed"]
        if new := [id for id in failed if id not in self._failed_sections]:
            yield ["exam ", state_label("failed"), f": {name_list(new)}"]
        self._failed_sections = failed
