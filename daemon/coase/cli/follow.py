"""Starting or resuming a run, staying with it, and saying how it ended."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable, Iterator
from types import FrameType

from coase.api import lifetime, process
from coase.api.client import Client, HungUpError, Tell
from coase.api.status import Status
from coase.cli.prompts import with_consent
from coase.cli.screen import Screen, paragraph, section, show_json
from coase.cli.views.next_steps import next_steps
from coase.cli.views.plan import decided, plan
from coase.cli.views.summary import ending
from coase.cli.views.tree import task_tree
from coase.cli.views.updates import Updates
from coase.config.places import Places
from coase.records.runs import Caller, Order
from coase.service.runs import look, open_journal, read_state

_TASKS_KEPT = 30  # Of the tree that stays in the terminal once the run has ended.


def carry_out(places: Places, order: Order, *, detach: bool = False, as_json: bool = False) -> int:
    """Send an order, follow its run and print the end. Returns the exit status."""
    attendant = RunFollower(places, Updates(), as_json=as_json)
    return attendant.attend(lambda client, tell: client.start(order, tell), detach=detach)


def take_up(places: Places, run: str | None, caller: Caller, *, detach: bool, as_json: bool) -> int:
    """The same, for a run that is resumed."""
    before = read_state(places, run)
    attendant = RunFollower(places, Updates(len(before.notices)), as_json=as_json)
    return attendant.attend(
        lambda client, tell: client.resume(before.run, caller, tell), detach=detach
    )


class RunFollower:
    """Progress goes to standard error when standard output is for JSON."""

    def __init__(
        self, places: Places, news: Updates, *, as_json: bool = False, advise: bool = True
    ) -> None:
        self._places = places
        self._news = news
        self._as_json = as_json
        self._advise = advise
        self._client = Client(places)
        self._screen = Screen(sys.stderr if as_json else sys.stdout)

    def attend(self, begin: Callable[[Client, Tell], Status | str], *, detach: bool) -> int:
        try:
            status = with_consent(lambda: self._begin(begin))
        except HungUpError as error:
            self._screen.say(str(error))
            return 1
        if isinstance(status, str):
            return self._nothing_to_do(status)
        if not detach:
            status = self._follow(status, "Ctrl-C stops the run and keeps its work.")
        if self._client.hung_up and status.state == "running":
            self._screen.say("Stopping, and keeping the work so far…")
            status = Client(self._places).stop(status.run)
        self._report(status)
        if self._as_json:
            show_json(status.as_json())
        detached = detach and not self._client.hung_up
        return 0 if detached or status.state == "verified" or status.plan_ready else 1

    def watch(self, status: Status) -> None:
        self._report(self._follow(status, "Ctrl-C leaves, and the run goes on."))

    def _begin(self, begin: Callable[[Client, Tell], Status | str]) -> Status | str:
        with _on_ctrl_c(self._client.hang_up):
            return begin(self._client, self._screen.say)

    def _follow(self, status: Status, hint: str) -> Status:
        """The run once it has ended, or the user has pressed Ctrl-C."""
        daemon = process.holder(self._places)
        with _on_ctrl_c(self._client.hang_up), self._view(hint) as draw:
            draw(status)
            for status in self._client.follow(status.run):  # noqa: B020 - the last one is kept
                draw(status)
        if status.state != "running" or self._client.hung_up:
            return status
        if daemon and not lifetime.greet(self._places):  # It may be putting its runs away.
            process.wait_for_exit(self._places, daemon, lifetime.PATIENCE_SECONDS)
        return look(self._places, status.run)

    def _view(self, hint: str) -> contextlib.AbstractContextManager[Callable[[Status], None]]:
        if self._screen.is_terminal:
            from coase.cli.live import live_view  # Only a terminal needs rich.

            return live_view(self._screen, self._news, hint)
        return contextlib.nullcontext(self._print_news)

    def _print_news(self, status: Status) -> None:
        self._screen.show([*self._news.for_the_user(status), *self._news.of_tasks(status)])

    def _report(self, status: Status) -> None:
        screen = self._screen
        screen.show(self._news.for_the_user(status))
        if status.state == "running":
            screen.say(f"Run {status.run} goes on in the background, on {status.branch}.")
            screen.show(section("Next", next_steps(status)))
            return
        if status.plan_ready:
            self._show_plan(status.run)
        elif screen.is_terminal:
            screen.show([[], *task_tree(status.tasks, _TASKS_KEPT)])
        screen.show(ending(status, advise=self._advise))

    def _show_plan(self, run: str) -> None:
        from coase.service.plans import decisions_made, estimate  # Only this needs git.

        places, state = self._places, read_state(self._places, run)
        self._screen.show(section("Plan", plan(state.tasks)))
        self._screen.show(section("Decisions", decided(decisions_made(places, state))))
        with open_journal(places) as journal:
            cost = estimate(places, journal, state, os.environ)
        self._screen.show(section("Estimate", paragraph(cost)))

    def _nothing_to_do(self, sentence: str) -> int:
        self._screen.say(sentence)
        if self._as_json:
            show_json({"run": None, "detail": sentence})
        return 0


@contextlib.contextmanager
def _on_ctrl_c(action: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C takes this action, so that no reply is lost half read. A second exits."""

    def handle(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, before)
        action()

    before = signal.getsignal(signal.SIGINT)
    signal.signal(signal.SIGINT, handle)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
