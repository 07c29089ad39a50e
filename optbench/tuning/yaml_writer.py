"""Write a config as YAML that `read_document` reads back with the same values, and the same text for programs."""

import math
import re
from typing import Any

import yaml

from optbench.objective.variables import VerbatimText, format_variable_value

_FLOAT_TAG = "tag:yaml.org,2002:float"


class _ConfigDumper(yaml.SafeDumper):
    """Writes numbers by the rules of `read_document`, not those of YAML 1.1."""

    def represent_unquoted(self, value: float | VerbatimText) -> yaml.ScalarNode:
        """Represent `value` by the text that a program gets for it: 1e-05, where YAML 1.1 needs 1.0e-05."""
        if isinstance(value, float) and not math.isfinite(value):
            return self.represent_float(value)
        text = format_variable_value(value)
        tag = self.resolve(yaml.ScalarNode, text, (True, False))
        return self.represent_scalar(tag, text)


_ConfigDumper.add_representer(float, _ConfigDumper.represent_unquoted)
_ConfigDumper.add_representer(VerbatimText, _ConfigDumper.represent_unquoted)
# This quotes every string that starts like a number. Unquoted, 5e4 is a string in YAML 1.1, but a number in a config.
_ConfigDumper.add_implicit_resolver(_FLOAT_TAG, re.compile(r"[-+]?\.?\d"), list("-+.0123456789"))


def format_config(data: dict[str, Any]) -> str:
    """Return `data` as YAML. An object that YAML cannot represent, such as a function, is written as its name."""
    return yaml.dump(
        _convert_to_builtin(data), Dumper=_ConfigDumper, sort_keys=False, allow_unicode=True, default_flow_style=None
    )


def _convert_to_builtin(value: Any) -> Any:
    """Return a deep copy of `value` that has only the types that `_ConfigDumper` represents."""
    match value:
        case dict():
            return {format_variable_value(key): _convert_to_builtin(item) for key, item in value.items()}
        case list() | tuple():
            return [_convert_to_builtin(item) for item in value]
        case None | bool() | VerbatimText():
            return value
        case int():
            return int(value)
        case float():
            return float(value)
    return format_variable_value(value)
