import shutil

import pytest

from scenes.sources import SAMPLES


@pytest.fixture(autouse=True)
def _among_the_samples(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.py", "*.md", "__*"))
    monkeypatch.chdir(tmp_path)
