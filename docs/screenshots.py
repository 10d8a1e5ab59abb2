"""Retakes the gallery's screenshots from its own examples: `python docs/screenshots.py`."""

import re
import sys
from pathlib import Path

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS.parent / "tests" / "browser"))
from lab import jupyterlab  # noqa: E402

EXAMPLE = re.compile(r"```python\n([^`]*)```\n\n!\[.*?\]\((.*?)\)")

with jupyterlab() as lab:
    lab.page.set_viewport_size({"width": 1366, "height": 1000})
    for source, path in EXAMPLE.findall((DOCS / "widgets.md").read_text("utf-8")):
        lab.open(f"import ipywidgets as W, plrnn_widgets as pw\n{source}")
        lab.page.wait_for_timeout(1000)
        assert lab.problems() == []
        output = lab.page.locator(".jp-OutputArea-executeResult .jp-OutputArea-output")
        output.screenshot(path=DOCS / path)
