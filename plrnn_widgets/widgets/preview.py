"""The still picture that stands in for a widget where it cannot run, as on GitHub."""

import base64
import contextlib
from collections.abc import Iterator
from typing import Any

import ipywidgets as W
from IPython import get_ipython
from IPython.display import display

from plrnn_widgets.widgets.export import picture
from plrnn_widgets.widgets.runner import Runner, rest

_DPI = 96
_PAUSE = 3.0  # seconds of quiet before a live notebook gets its picture


def add_preview(view: Any, bundle: dict[str, Any]) -> None:
    """Put the picture into the view's output, or, in a live notebook, beside it a little later."""
    if not _is_live():
        bundle |= _still(view)
        return
    # Updating the view's own output would rebuild it under the mouse. This second output shows
    # an invisible widget while the kernel lives, and the picture to viewers without widgets.
    blank = W.HTML(layout={"display": "none"})
    view.parts.append(blank)
    output = blank._repr_mimebundle_() | {"text/plain": ""}
    handle = display(output, raw=True, display_id=True)

    def job() -> Iterator[dict[str, str]]:
        shown = object()
        while shown is not view.result:
            shown = view.result
            rest(_PAUSE)
        if view.comm is not None:
            yield _still(view)

    Runner(lambda: None).submit(job, lambda still: handle.update(output | still, raw=True), False)


def _is_live() -> bool:
    """Whether a person runs the cell. nbconvert and nbval say that they cannot answer prompts."""
    kernel = getattr(get_ipython(), "kernel", None)
    return kernel is not None and bool(kernel.get_parent().get("content", {}).get("allow_stdin"))


def _still(view: Any) -> dict[str, str]:
    with contextlib.suppress(Exception):  # the widget shows it, and its own wait() raises it
        view.wait()
    return {"image/png": base64.b64encode(picture(view, "png", _DPI)).decode()}
