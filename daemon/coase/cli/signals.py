"""What Ctrl-C and SIGTERM do to a command that follows a run."""

import contextlib
import signal
from collections.abc import Callable, Iterator
from types import FrameType


@contextlib.contextmanager
def on_ctrl_c(action: Callable[[], None]) -> Iterator[None]:
    """The first Ctrl-C takes this action, so that no reply is lost half read. A second exits."""

    def handle(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGINT, before)
        action()

    before = signal.getsignal(signal.SIGINT)
    with _handling(signal.SIGINT, handle):
        yield


@contextlib.contextmanager
def sigterm_as_ctrl_c() -> Iterator[None]:
    """The first SIGTERM acts as Ctrl-C. Later ones do nothing: `timeout` alone sends two."""

    def handle(number: int, frame: FrameType | None) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)
        current = signal.getsignal(signal.SIGINT)  # A background job starts with it ignored.
        (current if callable(current) else signal.default_int_handler)(signal.SIGINT, frame)

    with _handling(signal.SIGTERM, handle):
        yield


@contextlib.contextmanager
def _handling(number: int, handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)
