import pytest

from coase.api import wire
from coase.records.errors import CoaseError
from coase.records.runs import Caller, Document, Order
from coase.records.steering import Retry


@pytest.mark.parametrize(
    "message",
    [
        wire.Start(
            order=Order(environ={"ODD": "\udcff"}, documents=(Document(path="é", text="a\nb"),))
        ),
        wire.Steer(run=None, caller=Caller(environ={}), action=Retry(task="a", note="Again.")),
    ],
)
def test_a_message_is_one_line_and_arrives_as_it_was_sent(message):
    line = wire.encode(message)
    assert line.count(b"\n") == 1 and wire.decode(line) == message


@pytest.mark.parametrize(
    "line",
    [
        b"secret",
        b'["secret"]',
        b'{"kind": "secret"}',
        b'{"kind": "Start", "order": {"environ": {"KEY": "secret"}}}',
    ],
)
def test_a_bad_message_is_refused_without_being_quoted(line):
    with pytest.raises(CoaseError, match="not in protocol") as refused:
        wire.decode(line)
    assert "secret" not in str(refused.value) and not refused.value.__context__


def test_a_message_past_the_limit_is_refused_before_it_is_sent():
    with pytest.raises(CoaseError, match="at most 64 MiB"):
        wire.encode(wire.Sentence(text="x" * wire.MAX_MESSAGE_BYTES))
