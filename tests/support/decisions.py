"""Decision files, and folders that hold them, for tests of the checker."""

import sys

COASE = [sys.executable, "-c", "from coase.cli.main import main; main()"]


def decision(topic, *fields, text="Because."):
    return "\n".join(["---", f"topic: {topic}", *fields, "---", f"# About {topic}", "", text, ""])


def write_files(root, files):
    for path, content in files.items():
        file = root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)


ROWS_PATH = "docs/decisions/rows.md"
ROWS = {ROWS_PATH: decision("rows", "version: 2")}
OLD = {"docs/decisions/old.md": decision("old", "status: superseded", "superseded-by: rows")}
