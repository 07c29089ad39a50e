import gc
import importlib.util
import re
import signal

import pytest
from hypothesis import settings

signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits SIGINT as ignored

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


MINIONPY_NAMES = re.compile(r"'(l-shade|jso|arrde|cec20\d\d)'")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs_minionpy: skipped if minionpy is not installed")


def pytest_collection_modifyitems(items):
    """Without minionpy, skip the tests that are marked, or parametrised with one of its algorithms or suites."""
    if importlib.util.find_spec("minionpy"):
        return
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if item.get_closest_marker("needs_minionpy") or MINIONPY_NAMES.search(repr(parameters)):
            item.add_marker(pytest.mark.skip(reason="minionpy is not installed"))


def pytest_collection_finish():
    gc.freeze()  # the tests' imports are a million objects, which each run would scan


@pytest.fixture(autouse=True)
def change_to_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
