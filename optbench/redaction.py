"""What pages, summaries and baselines may hold: no `args`, commands, environment values or absolute paths.

Error messages can quote any of those, in any encoding, so they are never filtered. Only parts whose form is known are
extracted from them. The record and the terminal keep the full text.
"""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from optbench.digests import hash_text
from optbench.errors import InputError

_REDACTED = "(redacted)"
_SECRET_KEYS = ("args", "command")
_PATH = re.compile(
    r"""
    (?<![^\s='"(])                                      # at the start of a word or a value
    (?: (?:\w+://+)?(?<!:/)/(?=[^\s/][^/]*/)            # /directory/ and file:///directory/, but not a URL's host
      | [A-Za-z]:[/\\] | \\\\ | ~[/\\] | (?:\.[/\\])?\.\.[/\\] )
    (?: (?!\ \w+=|['"][,:\]}]). )*                      # to the end of the line or the value: it may hold spaces
    """,
    re.VERBOSE,
)
_FAILED_EVALUATIONS = re.compile(r"(no evaluation succeeded in [\d,]+ attempts?)\. At .*:\n")
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?P<frames>(?:  .*\n)+)(?P<type>[\w.<>]+)(?::|\n|$)")
_FRAME = re.compile(r'^  File "(.*)", line (\d+)', re.MULTILINE)
_KNOWN_CAUSE = re.compile(
    r"it ended with (?:exit code \d+|[A-Z][\w /]+$)"
    r"|it gave no answer in [\d.e+-]+ s"
    r"|its last line of output is(?= ['\"])"
    r"|no answer in \d+ s, so its process was killed"
    r"|(?:an evaluation failed: )?its process died \([\w /]+\)",
    re.MULTILINE,
)


class ShareableError(InputError):
    """An `InputError` whose message quotes nothing private except, at most, one path."""


def redact_paths(text: str) -> str:
    """Reduce each absolute path in `text`, and each that starts with `..` or `~`, to its file name.

    A path without a file extension is replaced entirely, since it may name a private directory.
    """

    def get_replacement(match: re.Match[str]) -> str:
        name = get_file_name(match[0])
        return name if re.search(r"\w\.\w", name) else _REDACTED

    return _PATH.sub(get_replacement, text)


def get_file_name(path: str) -> str:
    """Return the last component of a POSIX or Windows `path`: a record may come from either system."""
    return re.split(r"[/\\]", path)[-1]


def redact_labels(labels: Iterable[str]) -> dict[str, str]:
    """Map each label to its form without paths. Labels that would become equal get a digest as a suffix."""
    redacted = {label: redact_paths(label) for label in labels}
    counts = Counter(redacted.values())
    return {
        label: text if text == label or counts[text] == 1 else f"{text} {hash_text(label)[:6]}"
        for label, text in redacted.items()
    }


def redact_config(value: Any) -> Any:
    """Return a copy of the JSON data `value` without paths, and without `args` and `command` at any depth."""
    match value:
        case dict():
            keys = redact_labels(value)
            return {
                keys[key]: _REDACTED if key in _SECRET_KEYS and item else redact_config(item)
                for key, item in value.items()
            }
        case list() | tuple():
            return [redact_config(item) for item in value]
        case str():
            return redact_paths(value)
    return value


def get_public_path_parts(directory: Path) -> tuple[str, ...]:
    """Return the components of `directory` below the working directory, or only its name if it lies elsewhere.

    The working directory and its ancestors are called "results".
    """
    absolute = Path(os.path.normpath(directory.absolute()))
    if Path.cwd().is_relative_to(absolute.resolve()):
        return ("results",)
    return absolute.relative_to(Path.cwd()).parts if absolute.is_relative_to(Path.cwd()) else (absolute.name,)


def summarize_failure(message: str) -> str:
    """Return the exception type and location, or the exit status, in a trial's `message`, and none of its free text."""
    if not message:
        return ""
    parts = []
    if evaluations := _FAILED_EVALUATIONS.match(message):
        parts.append(evaluations[1])
        message = textwrap.dedent(message[evaluations.end() :])
    if traceback := _TRACEBACK.match(message):
        locations = [f" in {get_file_name(path)}, line {line}" for path, line in _FRAME.findall(traceback["frames"])]
        parts.append("".join([traceback["type"], *locations[-1:]]))
    elif cause := _KNOWN_CAUSE.match(message):
        parts.append(cause[0].replace("output is", "output is not a value"))
    return f"{': '.join(parts) or 'an error occurred'}. The full message is printed by the command that ran the trial."


def summarize_error(error: InputError) -> str:
    """Return the message of a `ShareableError` without paths, and a fixed text for any other `error`."""
    if isinstance(error, ShareableError):
        return redact_paths(str(error))
    return "The input was rejected. The full message is in the output of the command."
