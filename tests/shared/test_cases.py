"""The shared cases, whose answers come from a separate implementation."""

import subprocess
import sys

import pytest
from harness import BINARY, SHARED


@pytest.mark.parametrize(
    ("method", "groups"),
    [
        ("prove", ["core", "large", "dialects", "rebase"]),
        ("enumerate", ["core", "large", "dialects", "rebase"]),
        ("reference", ["core", "dialects", "rebase"]),
    ],
)
def test_cases(method, groups):
    command = [sys.executable, SHARED / "tools" / "check-cases", BINARY, "--method", method]
    done = subprocess.run(
        command + [f"--group={it}" for it in groups], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_model_passes_beside_a_wrong_result():
    command = [sys.executable, SHARED / "tools" / "check-faults", BINARY]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
