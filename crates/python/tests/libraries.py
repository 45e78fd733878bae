"""The builds of the C library and the DuckDB extension, in the folder that scripts/test names."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]


def install(*command):
    """Runs one of the scripts that users install with, and returns what it prints."""
    if "BIFOLIO_LIBRARIES" not in os.environ:
        pytest.skip("needs BIFOLIO_LIBRARIES, the folder where cargo has built the libraries")
    return subprocess.check_output(command, cwd=ROOT, text=True).strip()
