"""All the decisions of a workspace at one moment, and which of them a citation means."""

import difflib
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable

from coase.design import adr
from coase.design.decisions import Decision, DecisionFile, DecisionStatus

_BY_NUMBER = re.compile(r"(?:adr-?)?[0-9]+", re.IGNORECASE)
_LARGEST_NUMBER = 99_999  # Beyond this it is a date, which several records may share.


class Catalog:
    """Packages may each keep their own decisions, so a name means the one nearest to its user."""

    def __init__(self, files: Iterable[DecisionFile], home_of: Callable[[str], str | None]) -> None:
        self.files = {file.decision.path: file for file in files}
        self._homes = {path: home_of(path) or "" for path in self.files}
        self._by_id: defaultdict[str, list[Decision]] = defaultdict(list)
        self._by_number: defaultdict[int, list[Decision]] = defaultdict(list)
        self._by_topic: defaultdict[str, list[Decision]] = defaultdict(list)
        self._nearest: dict[str, str | None] = {}
        for path in sorted(self.files):
            decision = self.files[path].decision
            self._by_id[_composed(decision.id)].append(decision)
            self._by_topic[topic_key(decision.topic)].append(decision)
            number = adr.number_of(decision.id)
            if number is not None and number <= _LARGEST_NUMBER:
                self._by_number[number].append(decision)
        self.decisions = {id: self._closest(same, "") for id, same in self._by_id.items()}

    @property
    def has_numbers(self) -> bool:
        return bool(self._by_number)

    def resolve(self, name: str, path: str) -> Decision | None:
        """The decision that an id, or a number such as `ADR-7`, means in the file at `path`."""
        named = self._by_id.get(_composed(name))
        if not named and _BY_NUMBER.fullmatch(name):
            named = self._by_number.get(adr.number_of(name) or 0)
        return self._closest(named, path) if named else None

    def suggest_id(self, name: str) -> str | None:
        """The known id that an unknown one was most likely meant to be."""
        if name not in self._nearest:
            ids = {id.lower(): id for id in self.decisions}
            close = difflib.get_close_matches(name.lower(), ids, n=1, cutoff=0.5)
            self._nearest[name] = ids[close[0]] if close else None
        return self._nearest[name]

    def successors(self, decision: Decision) -> list[Decision]:
        """Its successor, that one's, and so on. In a circle, the first to come round is last."""
        chain: list[Decision] = []
        while decision.status is DecisionStatus.SUPERSEDED and decision.superseded_by:
            following = self.resolve(decision.superseded_by, decision.path)
            if following is None or following in chain:
                break
            chain.append(decision := following)
        return chain

    def replacement(self, decision: Decision) -> Decision | None:
        """The decision in force at the end of its supersessions."""
        chain = self.successors(decision)
        return chain[-1] if chain and is_in_force(chain[-1]) else None

    def current(self, id: str) -> Decision | None:
        """The decision with this id, or the one in force that has replaced it."""
        decision = self.decisions.get(id)
        return decision and (self.replacement(decision) or decision)

    def rivals(self, decision: Decision) -> list[Decision]:
        """The other accepted decisions of its project that share its id or its topic."""
        if decision.status is not DecisionStatus.ACCEPTED:
            return []
        topic = topic_key(decision.topic)
        alike = self._by_id[_composed(decision.id)] + (self._by_topic[topic] if topic else [])
        return [
            other
            for other in dict.fromkeys(alike)
            if other.path != decision.path
            and other.status is DecisionStatus.ACCEPTED
            and self._homes[other.path] == self._homes[decision.path]
            # Other tools number their records folder by folder, so names may repeat.
            and (self.files[other.path].native or self.files[decision.path].native)
        ]

    def _closest(self, decisions: list[Decision], path: str) -> Decision:
        def closeness(decision: Decision) -> tuple[int, bool, bool]:
            home = self._homes[decision.path]
            beside = posixpath.dirname(decision.path) == posixpath.dirname(path)
            return len(home) if path.startswith(home) else -1, beside, is_in_force(decision)

        return decisions[0] if len(decisions) == 1 else max(decisions, key=closeness)


def is_in_force(decision: Decision) -> bool:
    """Whether code may cite it."""
    return decision.status in (DecisionStatus.ACCEPTED, DecisionStatus.PROPOSED)


def topic_key(topic: str) -> str:
    """What is left of a topic without its case, spacing and the punctuation between words."""
    return " ".join(re.findall(r"[\w+#]+", _composed(topic).casefold().replace("_", " ")))


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)  # macOS may store a Korean file name decomposed.
