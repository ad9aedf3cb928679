"""Generates source files and edits for benchmarks, using real code from Python's own library."""

import ast
import random
import re
import sysconfig
from pathlib import Path

_LINES = 180
_LONGEST_DEFINITION = 120
_BLOCK = re.compile(rb":\n((?:    )+)(?:return|raise|if|for)\b")


class Sources:
    """The same seed gives the same files, on the same version of Python."""

    def __init__(self, seed: int = 0) -> None:
        self._random = random.Random(seed)
        modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        self._definitions = [each for module in modules for each in _definitions(module)]

    def file(self, heading: str) -> bytes:
        """A module of about 180 lines: functions and classes, with their comments."""
        parts = {"": f"{heading}\n\nimport os\nimport sys\n"}
        lines = 4
        while lines < _LINES - 10:
            name, text = self._random.choice(self._definitions)
            if name not in parts and lines + text.count("\n") < _LINES + 20:
                parts[name] = text
                lines += text.count("\n") + 2
        return "\n\n".join(parts.values()).encode()


def edited(content: bytes, where: float, number: int) -> bytes:
    """The file with two more lines, in the first block after a fraction of its length."""
    block = _BLOCK.search(content, int(where * len(content)))
    if block is None:
        return content + b"\n\ndef step_%d():\n    return %d\n" % (number, number)
    lines = b"%bif sys.flags.debug:\n%b    print('step', %d)\n" % (block[1], block[1], number)
    return content[: block.start(1)] + lines + content[block.start(1) :]


def _definitions(module: Path) -> list[tuple[str, str]]:
    text = module.read_text(errors="replace")
    lines = text.split("\n")
    return [
        (node.name, "\n".join(lines[node.lineno - 1 : node.end_lineno]) + "\n")
        for node in ast.parse(text).body
        if isinstance(node, ast.FunctionDef | ast.ClassDef)
        and node.end_lineno - node.lineno < _LONGEST_DEFINITION
    ]
