import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.long


def test_schemathesis_finds_no_server_error_and_no_undeclared_answer(service, scheduled_audit, tmp_path):
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{service.url}/openapi.json",
        f"--header=Authorization: Bearer {service.token}",
        f"--checks={checks}",
        "--phases=coverage,fuzzing",
        "--max-examples=15",
        "--seed=1",
        "--request-timeout=120",
        "--suppress-health-check=all",
    ]
    kept = shutil.copytree(service.state / "audits", tmp_path / "audits")  # it deletes what it finds listed
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    shutil.copytree(kept, service.state / "audits", dirs_exist_ok=True)
    assert run.returncode == 0, run.stdout
