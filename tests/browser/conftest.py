import os

import pytest
from lab import find_browser, jupyterlab


@pytest.fixture(scope="session")
def _running_lab():
    if not find_browser():
        reason = "no Chromium on PATH, and PLRNN_WIDGETS_BROWSER is not set"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with jupyterlab() as lab:
        yield lab


@pytest.fixture
def lab(_running_lab):
    """JupyterLab. The test fails if the console or a widget reports an error."""
    yield _running_lab
    assert _running_lab.problems() == []
