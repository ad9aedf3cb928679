"""Indexes a workspace's decisions, and resolves citations to them."""

import difflib
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from coase.design import adr
from coase.design.decisions import Decision, DecisionFile, DecisionStatus

_BY_NUMBER = re.compile(r"(?:adr-?)?[0-9]+", re.IGNORECASE)
_LARGEST_NUMBER = 99_999  # A larger number is a date, which several records may share.


class Catalog:
    """A snapshot of all decisions.

    Each package may have its own, so a name resolves to the decision nearest the citing file.
    """

    def __init__(
        self, files: Iterable[DecisionFile], project_of: Callable[[str], str | None]
    ) -> None:
        self.files = {file.decision.path: file for file in files}
        self._projects = {path: project_of(path) or "" for path in self.files}
        self._by_id: defaultdict[str, list[Decision]] = defaultdict(list)
        self._by_number: defaultdict[int, list[Decision]] = defaultdict(list)
        self._by_topic: defaultdict[str, list[Decision]] = defaultdict(list)
        self._suggestions: dict[str, str | None] = {}
        for path in sorted(self.files):
            decision = self.files[path].decision
            self._by_id[_nfc(decision.id)].append(decision)
            self._by_topic[topic_key(decision.topic)].append(decision)
            number = adr.number_of(decision.id)
            if number is not None and number <= _LARGEST_NUMBER:
                self._by_number[number].append(decision)
        self.decisions = {id: self._closest(same, "") for id, same in self._by_id.items()}
        self.has_numbers = bool(self._by_number)

    def resolve(self, name: str, path: str) -> Decision | None:
        """Returns the decision that an id, or a number such as `ADR-7`, means at `path`."""
        named = self._by_id.get(_nfc(name))
        if not named and _BY_NUMBER.fullmatch(name):
            named = self._by_number.get(adr.number_of(name) or 0)
        return self._closest(named, path) if named else None

    def suggest_id(self, name: str) -> str | None:
        """Returns the known id that is most similar to an unknown one."""
        if name not in self._suggestions:
            ids = {id.lower(): id for id in self.decisions}
            close = difflib.get_close_matches(name.lower(), ids, n=1, cutoff=0.5)
            self._suggestions[name] = ids[close[0]] if close else None
        return self._suggestions[name]

    def successors(self, decision: Decision) -> list[Decision]:
        """Returns the chain of decisions that supersede this one. Stops before repeating one."""
        chain: list[Decision] = []
        while decision.status is DecisionStatus.SUPERSEDED and decision.superseded_by:
            following = self.resolve(decision.superseded_by, decision.path)
            if following is None or following in chain:
                break
            chain.append(decision := following)
        return chain

    def replacement(self, decision: Decision) -> Decision | None:
        """Returns the last of the decision's successors, if that one is in force."""
        chain = self.successors(decision)
        return chain[-1] if chain and is_in_force(chain[-1]) else None

    def current(self, id: str) -> Decision | None:
        """Returns the decision with this id, or its replacement if it has one."""
        decision = self.decisions.get(id)
        return decision and (self.replacement(decision) or decision)

    def rivals(self, decision: Decision) -> list[Decision]:
        """Returns the other accepted decisions in the same project with the same id or topic."""
        if decision.status is not DecisionStatus.ACCEPTED:
            return []
        topic = topic_key(decision.topic)
        candidates = self._by_id[_nfc(decision.id)] + (self._by_topic[topic] if topic else [])
        return [
            other
            for other in dict.fromkeys(candidates)
            if other.path != decision.path
            and other.status is DecisionStatus.ACCEPTED
            and self._projects[other.path] == self._projects[decision.path]
            # Other tools number their records folder by folder, so names may repeat.
            and (self.files[other.path].native or self.files[decision.path].native)
        ]

    def _closest(self, decisions: list[Decision], path: str) -> Decision:
        def closeness(decision: Decision) -> tuple[int, bool, bool]:
            project = self._projects[decision.path]
            same_folder = posixpath.dirname(decision.path) == posixpath.dirname(path)
            depth = len(project) if path.startswith(project) else -1
            return depth, same_folder, is_in_force(decision)

        return decisions[0] if len(decisions) == 1 else max(decisions, key=closeness)


def is_in_force(decision: Decision) -> bool:
    """Whether code may cite the decision."""
    return decision.status in (DecisionStatus.ACCEPTED, DecisionStatus.PROPOSED)


def topic_key(topic: str) -> str:
    """Normalizes a topic for comparison, ignoring case, spacing and punctuation."""
    return " ".join(re.findall(r"[\w+#]+", _nfc(topic).casefold().replace("_", " ")))


def _nfc(text: str) -> str:
    return unicodedata.normalize("NFC", text)  # macOS may store a Korean file name decomposed.
