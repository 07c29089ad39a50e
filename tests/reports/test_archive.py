"""Test reports of archived logs."""

import hashlib
import http.server
import io
import pickle
import tarfile
import threading
from pathlib import Path

import pytest
from helpers import read_csv, read_files, run_cli, write_config

pytestmark = pytest.mark.integration


class TouchOnUnpickle:
    def __reduce__(self):
        return Path.touch, (Path("unpickled").absolute(),)


def create_log_archive():
    """Return an archive of logs that also contains a pickle and a path outside its directory."""
    run_cli("run", write_config())
    with tarfile.open("external.tgz", "w:gz") as tar:
        tar.add("results/c/coco/opt-ia", "external")
        for name in ("external/data.pickle", "../escaped.dat"):
            member, content = tarfile.TarInfo(name), pickle.dumps(TouchOnUnpickle())
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return Path("external.tgz").read_bytes()


def test_archive_is_neither_extracted_nor_unpickled():
    create_log_archive()
    before = read_files(".")
    run_cli("report", "results/c", "external.tgz", "--out", "report")
    assert {name: data for name, data in read_files(".").items() if not name.startswith("report/")} == before
    assert not Path("../escaped.dat").exists()
    assert len({row["score"] for row in read_csv("report/ranking.csv")}) == 1


def test_archive_entry_is_downloaded_verified_and_cached(monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").absolute()))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    digest = hashlib.sha256(create_log_archive()).hexdigest()
    Path("coco_archive_definition.txt").write_text(repr([("external.tgz", digest, 1), ("c.yaml", digest[::-1], 1)]))
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"--archive-url=http://127.0.0.1:{server.server_port}"
        assert " external " in run_cli("report", "results/c", "--archive", "EXTERNAL", url).stdout
        assert "checksum" in run_cli("report", "--archive", "c.yaml", url, code=2).stderr
        assert "0 entries" in run_cli("report", "--archive", "nope", url, code=2).stderr
        server.shutdown()
    assert " external " in run_cli("report", "results/c", "--archive", "external", url).stdout  # with the mirror down
