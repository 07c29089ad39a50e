"""Format Markdown, escaping users' text."""

import re

from optbench.summaries.summary import TextTable


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown syntax, mentions and emoji codes escaped."""
    return re.sub(r"^[-+]|[\\`*_\[\]<>|&$~@#!]|:(?=\S)", r"\\\g<0>", " ".join(text.splitlines()))


def format_markdown_table(table: TextTable) -> str:
    """Return `table` as Markdown, with its numeric columns aligned right."""
    alignments = "".join(":---|" if column in table.text_columns else "---:|" for column in range(len(table.headings)))
    header, *rows = (f"| {' | '.join(map(escape_markdown, fields))} |" for fields in [table.headings, *table.rows])
    return "\n".join([header, f"|{alignments}", *rows])
