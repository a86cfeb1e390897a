"""Tests of what only Windows has. Other systems leave this folder out, and Linux runs it under Wine."""

import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def other_drive(tmp_path):
    """An empty folder on another drive than the `workspace`. Wine's prefix and GitHub's machines have D:."""
    drive = "C:\\" if tmp_path.drive.upper() == "D:" else "D:\\"
    with tempfile.TemporaryDirectory(dir=drive, ignore_cleanup_errors=True) as folder:
        yield Path(folder)
