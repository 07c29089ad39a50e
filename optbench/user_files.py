"""The package in which users' `.py` files are loaded, each under a name that is unique to its path.

Importing it installs a finder for those names, so that a pool which the user's code starts can unpickle its functions.
"""

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path

from optbench.digests import hash_bytes

__path__: list[str] = []


def get_module_name(path: Path) -> str:
    """Return the name of the module for the file at the resolved `path`."""
    return f"{__name__}.{path.stem.replace('.', '_')}_{hash_bytes(bytes(path))[:8]}"


class _Finder:
    """Looks in `sys.path`, which contains the directory of each loaded file and is passed on to child processes."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.startswith(f"{__name__}."):
            for directory in sys.path:
                for file in Path(directory).glob("*.py"):
                    if get_module_name(file) == name:
                        return importlib.util.spec_from_file_location(name, file)
        return None


sys.meta_path.append(_Finder())
