"""The `Fingerprint` type, and the fingerprints of objects and problems."""

import re
from pathlib import Path

from helpers import ROOT

from optbench.digests import Fingerprint, compute_sha256
from optbench.fingerprint.object_hash import ObjectHasher
from optbench.registry import SUITES


def test_sha256_of_chunks_matches_the_fips_180_example():
    assert compute_sha256(b"a", b"bc") == "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"


def test_list_changes_names_edited_removed_and_added_components():
    previous = Fingerprint({"same": "1", "edited": "1", "removed": "1"})
    current = Fingerprint({"same": "1", "edited": "2", "added": "1"})
    assert current.list_changes(previous) == ["edited changed", "removed changed", "added changed"]


def test_unhashable_object_never_has_the_same_digest_twice():
    generator = (number for number in range(3))
    assert ObjectHasher(generator).digest != ObjectHasher(generator).digest


def test_reference_point_is_a_component_of_the_fingerprint():
    def get_components(reference_point):
        instance = {"use": sorted, "bounds": [[0, 1]] * 2, "reference_point": reference_point}
        (problem,) = SUITES.load_entry("custom")(instances=[instance]).load_problems(Path())
        return problem.get_fingerprint().components

    assert get_components([2, 2]) == get_components([2, 2])
    assert get_components([2, 2]) != get_components([3, 3])


def test_only_the_digests_module_imports_hashlib():
    sources = (ROOT / "optbench").rglob("*.py")
    importers = [path.name for path in sources if re.search(r"(import|from) hashlib", path.read_text("utf-8"))]
    assert importers == ["digests.py"]
