import re
import runpy
from pathlib import Path

import pytest
from ipywidgets import Widget

from plrnn_widgets.widgets.base import View

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    views, names = [], {}
    Widget.on_widget_constructed(lambda widget: isinstance(widget, View) and views.append(widget))
    try:
        for example in examples(page):
            exec(example, names)
            for view in views:
                view.wait()
    finally:
        Widget.on_widget_constructed(None)
        for view in views:
            view.close()
    assert [view.error for view in views] == [None] * len(views)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)[^)]*\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs" / "reference.py"))["page"]()
    assert page == (ROOT / "docs" / "api.md").read_text("utf-8")
