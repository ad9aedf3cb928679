"""A journal of each format still opens. Add to `fixtures/`, and never record one again."""

import lzma
from pathlib import Path

import pytest

from coase.journal.state import RunState
from coase.journal.store import FORMAT, Journal
from coase.journal.transcript import Transcript
from coase.reports.status import summarise

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_journal_of_every_format_opens_whole(tmp_path, format):
    path = tmp_path / "journal.sqlite"
    path.write_bytes(lzma.decompress((FIXTURES / f"format-{format}.sqlite.xz").read_bytes()))
    with Journal(path) as journal:
        [run] = journal.runs()
        state = RunState.read(journal, run)
        agents = {each: Transcript.read(journal, run, each) for each in journal.agents(run)}

    status = summarise(state, state.clock)
    assert (status.state, status.green) == ("verified", state.tip)
    assert {each.state for each in state.tasks.values()} == {"verified"}
    assert [each.failure_class for each in state.tasks["water"].receipts] == ["regression", None]
    assert [each.state for each in state.merges.values()] == ["pending"]
    assert len(state.breakages) == 1 and not state.open_breakages
    tokens = [(each.input_tokens, each.output_tokens) for each in state.cost.by_role.values()]
    assert state.cost.usd == pytest.approx(sum(read + 5 * wrote for read, wrote in tokens) / 1e6)
    assert set(state.tasks) < set(agents) and all(each.outcome for each in agents.values())
    assert "Pour it." in str(agents["oil"].history())
    assert agents["flagger"].edits["note"].content == b"reviewed\n"
