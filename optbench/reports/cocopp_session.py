"""Import cocopp offline and from a read-only installation. It has global state, so use it only in workers."""

import contextlib
import io
import os
import shutil
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from optbench.problems.coco.metadata import COCO_SUITES
from optbench.reports.archive import ARCHIVE_URL

LEVELS_PER_DECADE = 50
"""In a registered suite, cocopp rounds targets to the errors 10^(k / LEVELS_PER_DECADE) for integer k."""

_modules_by_pid: dict[int, Any] = {}


@contextlib.contextmanager
def open_cocopp_session() -> Iterator[Any]:
    """Yield the cocopp module, with its output suppressed and its random numbers seeded."""
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        if os.getpid() not in _modules_by_pid:
            _modules_by_pid[os.getpid()] = _import_offline(Path(tempfile.mkdtemp()))
        np.random.seed(0)  # for its simulated restarts
        yield _modules_by_pid[os.getpid()]


def register_suite(cocopp: Any, suite: str, targets: Any) -> None:
    """Register a testbed with `targets`, so that cocopp can read the logs of a suite that is not COCO's."""
    testbeds = cocopp.testbedsettings
    if suite not in testbeds.suite_to_testbed:
        settings = testbeds.GECCOBBOBTestbed.settings | {
            "name": suite,
            "pprldmany_target_values": targets,
            "number_of_points": LEVELS_PER_DECADE,
            "reference_algorithm_filename": "",
            "short_names": defaultdict(str),
            "last_function_number": 10**9,
        }

        def initialize_testbed(self: Any, target_values: Any) -> None:
            vars(self).update(settings)
            self.instantiate_attributes(target_values)

        testbeds.OptbenchTestbed = type(
            "OptbenchTestbed", (testbeds.Testbed,), {"settings": settings, "__init__": initialize_testbed}
        )
        testbeds.suite_to_testbed[suite] = "OptbenchTestbed"


def _import_offline(temp_directory: Path) -> Any:
    """Import cocopp with its cache and reference data in `temp_directory`."""
    import matplotlib

    matplotlib.use("agg")
    matplotlib.rcParams["svg.hashsalt"] = "optbench"  # Makes the output reproducible.

    # On import cocopp downloads the index of each archive that its cache lacks. Give it a cache of empty ones.
    for name in ("", *COCO_SUITES):
        index = temp_directory / "das" / "da" / name / "coco_archive_definition.txt"
        index.parent.mkdir(parents=True)
        index.write_text(repr([("_url_", f"{ARCHIVE_URL}/{name}".rstrip("/"))]))
    with mock.patch("platformdirs.user_cache_dir", return_value=str(temp_directory)):
        import cocopp

    # It unpacks reference data beside the archive, which is in site-packages. Give it a copy.
    for testbed in vars(cocopp.testbedsettings).values():
        settings = getattr(testbed, "settings", None)
        if isinstance(settings, dict) and (reference := settings.get("reference_algorithm_filename")):
            original = Path(cocopp.__file__).parent / reference
            if original.is_file() and original.parent != temp_directory:
                settings["reference_algorithm_filename"] = str(
                    shutil.copyfile(original, temp_directory / original.name)
                )
    cocopp.genericsettings.interactive_mode = False
    return cocopp
