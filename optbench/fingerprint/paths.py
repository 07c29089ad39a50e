"""Distinguish a user's files from those of Python, of installed libraries and of optbench."""

import functools
import os
import sys
import sysconfig
from pathlib import Path

import platformdirs

PACKAGE_PREFIX = str(Path(__file__).parents[1]) + os.sep
SHARED_MEMORY_PREFIX = "/dev/shm/"
_STDLIB_PREFIXES = tuple({sysconfig.get_path(name) + os.sep for name in ("stdlib", "platstdlib")})
_CACHE_PREFIX = platformdirs.user_cache_dir("optbench") + os.sep
_SYSTEM_PREFIXES = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib", "/usr/share/", "/lib/", "/lib64/", "/System/")


def is_installed(path: Path) -> bool:
    """Return whether `path` belongs to an installed distribution."""
    return "site-packages" in path.parts or "dist-packages" in path.parts


@functools.lru_cache(maxsize=4096)
def is_user_file(filename: str) -> bool:
    """Return whether `filename` belongs to the user. Interactive code, such as "<stdin>", does."""
    if filename.startswith(("<frozen", "<string>", PACKAGE_PREFIX, _CACHE_PREFIX, *_STDLIB_PREFIXES)):
        return False
    if f"{filename}/".startswith(_SYSTEM_PREFIXES) and not filename.startswith(SHARED_MEMORY_PREFIX):
        return False
    path = Path(filename)
    is_in_environment = path.parent.parent == Path(sys.prefix) and path.parent.name in ("bin", "lib", "Scripts")
    return not (is_installed(path) or is_in_environment or "__pycache__" in path.parts)
