import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from prunery.spec.report import Report

DEMO = Path(__file__).parents[2] / "examples/demo.py"


def test_the_demo_compresses_over_http_and_leaves_only_its_result(tmp_path):
    scratch, users_data = tmp_path / "tmp", tmp_path / "users-data"
    scratch.mkdir()
    demo = subprocess.run(
        [sys.executable, DEMO],
        cwd=tmp_path,
        env=os.environ | {"TMPDIR": str(scratch), "PRUNERY_STORAGE_URL": str(users_data)},
        capture_output=True,
        text=True,
    )

    assert demo.returncode == 0, demo.stderr
    report = Report.model_validate_json((tmp_path / "build/demo/report.json").read_bytes())
    assert report.compressed.macs < report.baseline.macs
    assert demo.stderr.count("  step ") == len(report.steps)
    assert not users_data.exists()
    assert list(scratch.glob("prunery-*")) == []
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", int(re.search(r":(\d+)", demo.stdout)[1]))) != 0
