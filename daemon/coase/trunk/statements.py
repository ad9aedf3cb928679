"""Parsing only the statements that an edit touches. Parsing is most of the cost of a landing.

A block is sound if each of its statements is, and a Python statement if its own lines and its
blocks are. Where those start is only guessed, but a wrong guess gives a piece that does not parse.
"""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate, filterfalse, groupby, islice

from coase.syntax.source import Source, TextPosition
from coase.syntax.statements import (
    are_whole_blocks,
    member_rows,
    split_blocks,
    split_statements,
    statement_rows,
)

# In these, sound statements make a sound file in any order, if each starts with a word.
_LANGUAGES = {"python", "javascript", "typescript", "tsx", "go", "rust"}
_FRAME = "class _:\n"  # Makes a file of the statements of a Python block.
_FIRST_INDENT = re.compile(r"^( *)[^\s#]", re.MULTILINE)
_DEEPEST_INDENT = 40
_WORTH_TAKING_APART = 300  # Characters.
_SPARE_HASHES = 64  # Of what is inside the statements that an edit left alone, or in rival drafts.


class SoundStatements:
    """Remembers, for each file, the hashes of the statements that were last found sound."""

    def __init__(self) -> None:
        self._known: dict[str, array[int]] = {}

    def vouch_for(self, source: Source) -> list[str] | None:
        """The text cut between top-level statements, if it has no syntax error.

        None leaves the question open.
        """
        if source.language is None or source.language.name not in _LANGUAGES:
            return None
        earlier = self._known.get(source.path, ())
        proof = _Proof(source, set(earlier), python=source.language.name == "python")
        if pieces := proof.block(source.text, 0):
            spare = islice(filterfalse(proof.used.__contains__, earlier), _SPARE_HASHES)
            self._known[source.path] = array("q", [*proof.used, *spare])
        return pieces


def excerpt(source: Source, pieces: Sequence[str], offsets: Iterable[int]) -> Source:
    """Only the pieces that hold the offsets, each on the rows that it had."""
    ends = list(accumulate(map(len, pieces)))
    wanted = {bisect_right(ends, offset) for offset in offsets}
    needed = enumerate(pieces[: max(wanted, default=0) + 1])
    text = "".join(each if number in wanted else "\n" * each.count("\n") for number, each in needed)
    short = Source(source.path, text)
    return short if short.language is source.language else source  # A shebang may have gone.


class _Proof:
    """That one version of a file is sound."""

    def __init__(self, source: Source, known: set[int], *, python: bool) -> None:
        self._source = source
        self._known = known
        self._python = python
        self.used: set[int] = set()
        """The hashes of the sound statements that it rests on."""

    def block(self, text: str, indent: int) -> list[str] | None:
        """The block in sound pieces. Neighbours that are not known are tried together."""
        pieces: list[str] = []
        statements = split_statements(text, indent, self._python)
        for known, group in groupby(statements, lambda each: self._recall((indent, each))):
            run = list(group)
            if known or (len(run) == 1 and self._by_parts(run[0], indent)):
                pieces += run
            elif self._by_parsing(run, indent):
                pieces.append("".join(run))
            else:
                return None
        return pieces

    def _recall(self, fact: object) -> bool:
        if known := (digest := hash(fact)) in self._known:
            self.used.add(digest)
        return known

    def _by_parts(self, statement: str, indent: int) -> bool:
        if not self._python or len(statement) < _WORTH_TAKING_APART or indent > _DEEPEST_INDENT:
            return False
        parts = split_blocks(statement, indent)
        own, blocks = parts[::2], parts[1::2]
        indents = [len(found[1]) for each in blocks if (found := _FIRST_INDENT.search(each))]
        if not (blocks and self._has_room(own, indent, indents)):
            return False
        if sound := all(map(self.block, blocks, indents)):
            self.used.add(hash((indent, statement)))
        return sound

    def _has_room(self, own: list[str], indent: int, indents: list[int]) -> bool:
        """Whether a statement's own lines are sound, with blocks of these indents between them."""
        if self._recall(shape := (indent, *own, *indents)):
            return True
        text, holes = own[0], []
        for inner, following in zip(indents, own[1:], strict=True):
            holes.append(TextPosition(text.count("\n") + bool(indent), inner))
            text += f"{' ' * inner}pass\n{following}"
        part = self._alone(text, indent)
        if sound := self._rows(part, indent) is not None and are_whole_blocks(part, holes):
            self.used.add(hash(shape))
        return sound

    def _by_parsing(self, run: list[str], indent: int) -> bool:
        part = self._alone("".join(run), indent)
        if (rows := self._rows(part, indent)) is None:
            return False
        real, row, starts_well = set(rows), int(indent > 0), True
        for number, statement in enumerate(run, 1):
            row += statement.count("\n")
            ends_well = number == len(run) or row in real
            if starts_well and ends_well:
                self.used.add(hash((indent, statement)))
            starts_well = ends_well
        return True

    def _alone(self, text: str, indent: int) -> Source:
        if text == self._source.text:
            return self._source
        return Source(self._source.path, _FRAME + text if indent else text)

    def _rows(self, part: Source, indent: int) -> list[int] | None:
        """Where its statements start, if it is sound and could not run on into what follows."""
        if part.language is not self._source.language or part.text.rstrip().endswith("\\"):
            return None
        return member_rows(part, indent) if indent else statement_rows(part)
