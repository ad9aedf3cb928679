"""A run's task tree, redrawn in place, under the lines that stay."""

import contextlib
from collections.abc import Callable, Iterable, Iterator

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from coase.api.status import Status
from coase.cli.screen import Line, Screen, Span, spans
from coase.cli.views.summary import headline
from coase.cli.views.tree import tally, task_tree
from coase.cli.views.updates import Updates


@contextlib.contextmanager
def live_view(screen: Screen, news: Updates, hint: str) -> Iterator[Callable[[Status], None]]:
    """A function that draws a status. The frame is wiped when the block ends."""
    console = Console(file=screen.stream, highlight=False)

    def draw(status: Status) -> None:
        if lines := _texts(news.for_the_user(status)):
            console.print(Text("\n").join(lines), soft_wrap=True)
        rows = _texts(frame(status, console.height, hint))
        for row in rows:
            row.truncate(console.width, overflow="ellipsis")
        live.update(Group(*rows), refresh=True)

    with Live(
        console=console, auto_refresh=False, transient=True, vertical_overflow="crop"
    ) as live:
        yield draw


def frame(status: Status, height: int, hint: str) -> list[Line]:
    """Shorter than the terminal, since what has scrolled off cannot be redrawn."""
    foot: list[Line] = [[], headline(status), [Span(f"{tally(status.tasks)}. {hint}", "dim")]]
    return [[], *task_tree(status.tasks, max(1, height - len(foot) - 2)), *foot]


def _texts(lines: Iterable[Line]) -> list[Text]:
    texts = [Text.assemble(*spans(line)) for line in lines]
    for text in texts:
        text.rstrip()
    return texts
