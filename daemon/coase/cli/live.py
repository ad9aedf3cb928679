"""Redraws a run's task tree in place, below the lines that are already printed."""

import contextlib
from collections.abc import Callable, Iterator

from rich.console import Group
from rich.live import Live

from coase.api.status import Status
from coase.cli.screen import Screen, rich_text
from coase.cli.views.summary import headline
from coase.cli.views.tree import count_by_state, task_tree
from coase.cli.views.updates import Updates
from coase.reports.lines import Line, Span


@contextlib.contextmanager
def live_view(screen: Screen, updates: Updates, hint: str) -> Iterator[Callable[[Status], None]]:
    """Yields a function that draws a status. The frame is erased when the block ends."""
    console = screen.console
    live = Live(console=console, auto_refresh=False, transient=True, vertical_overflow="crop")

    def draw(status: Status) -> None:
        screen.show(updates.for_user(status))
        rows = list(map(rich_text, frame(status, console.height, hint)))
        for row in rows:
            row.truncate(console.width, overflow="ellipsis")
        live.update(Group(*rows), refresh=True)

    with live:
        yield draw


def frame(status: Status, height: int, hint: str) -> list[Line]:
    """Returns fewer lines than the terminal has, since lines that scroll off cannot be redrawn."""
    tally = Span(f"{count_by_state(status.tasks)}. {hint}", "dim")
    footer: list[Line] = [[], headline(status), [tally]]
    return [[], *task_tree(status.tasks, max(1, height - len(footer) - 2)), *footer]
