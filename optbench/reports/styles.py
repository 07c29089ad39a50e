"""Assign each algorithm the colour, dash pattern and short name that all figures use."""

from collections import Counter
from typing import Any, NamedTuple

from optbench.analysis.comparison import Comparison

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777")
"""Okabe and Ito's colour-blind-safe palette, with a grey that is visible on white and on black."""
_DASH_PATTERNS = ((), (7, 3), (2, 3), (9, 3, 2, 3), (14, 4), (4, 7), (9, 3, 2, 3, 2, 3))
_MAX_NAME_LENGTH = 36


class Style(NamedTuple):
    """The appearance of one algorithm."""

    name: str
    colour: str
    dashes: tuple[int, ...]

    def get_line_options(self) -> dict[str, Any]:
        """Return keyword arguments for matplotlib, which measures dashes in line widths."""
        return {"color": self.colour, "linestyle": (0, [dash / 2 for dash in self.dashes]) if self.dashes else "-"}


def assign_styles(comparison: Comparison) -> dict[str, Style]:
    """Return the style of each label. Styles follow the config's order, so they do not depend on the ranking."""
    names = [_abbreviate_label(label, comparison) for label in comparison.trials]
    name_counts = Counter(names)
    return {
        label: Style(
            name=name if name_counts[name] == 1 else f"{index + 1}: {name}",
            colour=COLOURS[index % len(COLOURS)],
            dashes=_DASH_PATTERNS[index // len(COLOURS) % len(_DASH_PATTERNS)],
        )
        for index, (label, name) in enumerate(zip(comparison.trials, names, strict=True))
    }


def abbreviate_text(text: str, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Return `text`, with its middle replaced by an ellipsis if it is longer than `max_length`."""
    return text if len(text) <= max_length else f"{text[: max_length // 2]}…{text[1 - max_length // 2 :]}"


def _abbreviate_label(label: str, comparison: Comparison) -> str:
    """Abbreviate `label`, preserving the parameter values that distinguish the settings of a sweep."""
    origin = comparison.origins[label]
    if len(label) <= _MAX_NAME_LENGTH or not (sweep := origin.get_sweep()):
        return abbreviate_text(label)
    values = " ".join(f"{key[:3]}={value}" for key, value in sweep["values"].items()) + origin.suffix
    prefix = abbreviate_text(sweep["label"], max(6, _MAX_NAME_LENGTH - len(values) - 1))
    return abbreviate_text(f"{prefix} {values}", 2 * _MAX_NAME_LENGTH)
