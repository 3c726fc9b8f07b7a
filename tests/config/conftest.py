import os
import sys

import pytest

from tests.config.support import clean_environment


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    """An empty working directory, and an environment of the test's own, since loading `.env` changes it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "environ", clean_environment(tmp_path))
    monkeypatch.setattr(sys, "path", list(sys.path))
