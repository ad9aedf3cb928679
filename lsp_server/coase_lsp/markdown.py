"""Makes a repository's or a model's Markdown safe for an editor to render."""

import re

from markdown_it import MarkdownIt

from coase.records.text import printable

# A zero-width space after one of these shows as nothing, and no parser then sees its markup.
_UNSAFE = re.compile(
    r"""
    !(?=\[)                               # An image, which the editor would fetch.
    | <(?=[A-Za-z/!?])                    # HTML, or a link in angle brackets.
    | \](?=\((?!https?://|[\w./#-]*\)))   # A link, unless it is to the web or a relative path.
    | \](?=:(?!\s*https?://))             # The same, as a reference.
    """,
    re.VERBOSE,
)


def inert_markdown(markdown: str) -> str:
    """The text with its formatting, but no HTML, image or link that could run a command."""
    lines = printable(markdown).split("\n")
    blocks = MarkdownIt().disable(["inline", "html_block"]).parse("\n".join(lines))
    fences = (each.map for each in blocks if each.type == "fence" and not each.level)
    code = {row for rows in fences if rows for row in range(rows[0] + 1, rows[1])}
    return "\n".join(
        line if row in code else _UNSAFE.sub("\\g<0>\u200b", line) for row, line in enumerate(lines)
    )
