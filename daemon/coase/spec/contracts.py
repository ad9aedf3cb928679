"""Recognises contracts, such as OpenAPI, proto, SQL and Gherkin files, and finds their parts."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

# Each pattern matches the line that starts a part, and its last group is the part's title.
_API_PATH = r"""\s{1,8}["']?(/[^"'\s]*?)["']?\s*:(?:\s.*)?"""
_API_COMPONENTS = r'(?:|\s{1,4}")(components|definitions|\$defs|webhooks)"?\s*:\s*\{?\s*'
_DATA = re.compile(f"{_API_PATH}|{_API_COMPONENTS}")
_DEFINITION = re.compile(r"(?:service|message|enum|type|input|interface|struct)\s+(\w+).*")
_SQL = re.compile(r"(?i)create\s+(?:table|view)\s+(?:if not exists\s+)?([^\s(]+).*")
_GHERKIN = re.compile(r"\s*(?:Rule|Scenario(?: Outline| Template)?|Example):\s*(\S.*)")
_PARTS = {
    **dict.fromkeys((".yaml", ".yml", ".json", ".avsc", ".raml"), _DATA),
    **dict.fromkeys((".proto", ".thrift", ".graphql", ".graphqls", ".gql"), _DEFINITION),
    **dict.fromkeys((".xsd", ".wsdl"), None),
    ".sql": _SQL,
    ".feature": _GHERKIN,
}
_LEAD_IN = ("#", "//", "--", "@")  # Comments and tags belong to the part below them.

MAIN_DOCUMENTS = ("readme", "index", "proposal", "spec", "requirements")
DOCUMENT_SUFFIXES = (
    *(".md", ".markdown", ".mdx", ".txt", ".rst", ".rest"),
    *(".html", ".htm", ".xhtml", ".pdf", ".docx"),
)


def is_contract(path: str) -> bool:
    """Spec Kit's `contracts` folder also holds interfaces in the project's own language."""
    file = PurePosixPath(path.lower())
    in_folder = "contracts" in file.parent.parts and file.suffix not in DOCUMENT_SUFFIXES
    return file.suffix in _PARTS or in_folder


def belongs_to(contract: str, document: str) -> bool:
    """Whether the document is the main one of a folder that holds the contract."""
    main = PurePosixPath(document)
    return main.stem.lower() in MAIN_DOCUMENTS and main.parent in PurePosixPath(contract).parents


def contract_parts(path: str, lines: Sequence[str]) -> Iterator[tuple[int, str]]:
    """Yields the index of the first line, and the title, of each endpoint, table or scenario."""
    pattern = _PARTS.get(PurePosixPath(path.lower()).suffix)
    for index, line in enumerate(lines):
        if pattern and (found := pattern.fullmatch(line)):
            while index and lines[index - 1].lstrip().startswith(_LEAD_IN):
                index -= 1
            if index:  # The first line is in the section of the whole file.
                yield index, found[found.lastindex or 0].strip()
