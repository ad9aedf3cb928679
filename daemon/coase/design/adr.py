"""Recognizes the decision records (ADRs) of adr-tools, MADR and log4brains, and their folders."""

import posixpath
import re
from collections.abc import Iterable
from urllib.parse import unquote

_STANDARD_FOLDER = re.compile(
    r"(?P<project>(?:[^/]+/)*?)"
    r"(?:docs?/(?:architecture/)?(?:adrs?|decisions|decision-records)|architecture/decisions|adrs?)/",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"(?:^|/)(?:(?:\d+-|adr-)?template|adr-template-[^/]*)\.md$", re.IGNORECASE)
_INDEX = re.compile(r"(?:readme|index|[_.].*)\.md")
_NUMBERED = re.compile(r"(?:adr[-_ ]?)?([0-9]+)(?:[-_. ]|$)", re.IGNORECASE)
_STATUS = re.compile(
    r"^(?:#{2,3} +status\b:?\s*(?P<section>[^#]*)"
    r"|[-*+ ]*+status\**:\**[ \t]*(?P<line>.*)"
    r"|\| *\**status\** *\|(?P<cell>.*))",
    re.IGNORECASE | re.MULTILINE,
)
# adr-tools spells the word with a c.
_SUCCESSOR = re.compile(
    r"super[sc]eded[ _-]+by:?\s+(?:\[[^]]*\]\((?P<link>[^)#]+)|\[?(?P<name>ADR[- ]?\d+|\w[\w-]*))",
    re.IGNORECASE,
)
_ADR_FOLDER_SETTING = re.compile(r"""^[ \t-]*adrFolder:[ \t]*["']?([^"'#\r\n]+)""", re.MULTILINE)

FOLDER_SETTINGS = (".adr-dir", ".log4brains.yml")
"""The files in which those tools configure a custom folder for records."""


def may_be_record(path: str) -> bool:
    """Whether this is Markdown, and not the index or the template of a folder of records."""
    name = path.rpartition("/")[2].lower()
    return name.endswith(".md") and not _INDEX.fullmatch(name) and not is_template(name)


def is_template(path: str) -> bool:
    """Whether this is a template, whose comments cite records that are only examples."""
    return bool(_TEMPLATE.search(path))


def project_of_standard_folder(path: str) -> str | None:
    """If the path is in a standard ADR folder, returns the folder of the project that owns it."""
    found = _STANDARD_FOLDER.match(path)
    return found["project"] if found else None


def configured_folders(path: str, text: str) -> Iterable[str]:
    """Returns the folders that a `FOLDER_SETTINGS` file names, each with a final slash."""
    names = (
        text.splitlines()[:1] if path.endswith(".adr-dir") else _ADR_FOLDER_SETTING.findall(text)
    )
    base = posixpath.dirname(path)
    return [posixpath.normpath(posixpath.join(base, name.strip())) + "/" for name in names]


def number_of(name: str) -> int | None:
    """Returns 7 for `0007-use-sqlite` and for `ADR-7`. For log4brains, returns the date."""
    found = _NUMBERED.match(name)
    return int(found[1][:18]) if found else None


def stated_status(body: str) -> tuple[str, int] | None:
    """Returns the status in a record's body, and the number of lines before it."""
    prose = re.sub(r"(?ms)^```.*?^```", lambda fence: "\n" * fence[0].count("\n"), body)
    found = _STATUS.search(prose)
    if found is None or found.lastgroup is None:
        return None
    return found[found.lastgroup].strip(), prose.count("\n", 0, found.start(found.lastgroup))


def successor_in(status: str) -> str | None:
    """Returns the id or the number in "superseded by ..."."""
    found = _SUCCESSOR.search(status)
    if found is None:
        return None
    if found["link"]:
        return id_of(unquote(found["link"]).strip("<> "))
    return found["name"].replace(" ", "-")


def id_of(path: str) -> str:
    """Returns the file's stem, with hyphens for spaces so that it can be cited."""
    name = path.rpartition("/")[2]
    return "-".join((name[:-3] if name.lower().endswith(".md") else name).split())
