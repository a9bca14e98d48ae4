import zipfile
from pathlib import Path

import pytest


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Work in a copy of the files that 0.1.0 wrote; README.md here lists them."""
    with zipfile.ZipFile(Path(__file__).with_name("release-0.1.0.zip")) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path
