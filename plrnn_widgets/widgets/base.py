"""What every widget has: a header, background work, errors in plain words, export and closing."""

import contextlib
import html
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from importlib import resources
from typing import Any

import ipywidgets as W

from plrnn_widgets.widgets.canvas import Canvas
from plrnn_widgets.widgets.export import has_picture, save_picture
from plrnn_widgets.widgets.live import LiveModel
from plrnn_widgets.widgets.preview import add_preview
from plrnn_widgets.widgets.runner import SCREEN, Runner, let_pictures_catch_up

_STYLE = f"<style>{resources.files(__package__).joinpath('style.css').read_text()}</style>"
_callbacks = threading.local()  # .active while this thread is inside a callback


class View(W.VBox):
    """Base of the widgets. `result` holds the numbers behind the picture.

    A subclass builds its canvases and controls, passes them to `arrange`, and `request`s work
    whenever something that it `watch`es changes.
    """

    result: Any = None

    def __init__(self, model: Any, title: str) -> None:
        super().__init__()
        self.live = LiveModel.of(model)
        self.parts: list[W.Widget] = []  # widgets to close that the page's tree does not reach
        self._runners: dict[str, Runner] = {}
        self._unwatch: list[Callable[[], object]] = []
        self._callback_error: Exception | None = None
        self._quiet = False
        self._title = W.HTML(html.escape(title)).add_class("pw-title")
        self._busy = W.HTML().add_class("pw-busy")
        self._message = W.HTML().add_class("pw-message")
        self._show_code = W.ToggleButton(icon="code", tooltip="Show the Python for this state")
        self._show_code.add_class("pw-icon").observe(lambda _: self._show_status(), "value")
        style = W.HTML(_STYLE, layout={"display": "none"})
        self._header = W.HBox([self._title, self._busy, self._show_code, style])
        self._header.add_class("pw-header")
        self.add_class("pw-view")
        self.arrange()

    def arrange(self, *children: W.Widget) -> None:
        """Put these under the header."""
        self.children = (self._header, self._message, *children)

    def canvas(self, x_label: str, y_label: str, height: int = 340, log_y: bool = False) -> Canvas:
        return Canvas(self.guard, x_label, y_label, height, log_y)

    def button(self, text: str, action: Callable[[], object], **look: Any) -> W.Button:
        button = W.Button(description=text, **look)
        button.on_click(self.guard(lambda _: action()))
        return button if text else button.add_class("pw-icon")

    def watch(self, source: Any, callback: Callable[[], object], trait: str = "value") -> None:
        """Call back when a control's value, or a trait of the LiveModel, changes."""
        is_control = isinstance(source, W.Widget)
        guarded = self.guard(callback, paced=is_control)

        def observer(_: Any) -> None:
            with SCREEN:
                silenced = is_control and self._quiet
            if not silenced:
                guarded()

        source.observe(observer, trait)
        if not is_control:
            self._unwatch.append(lambda: source.unobserve(observer, trait))

    @contextlib.contextmanager
    def quietly(self) -> Iterator[None]:
        """Set this widget's controls without calling back."""
        with SCREEN:
            before, self._quiet = self._quiet, True
            try:
                yield
            finally:
                self._quiet = before

    def guard(
        self, callback: Callable[..., object], paced: bool = False, keep_error: bool = False
    ) -> Callable[..., None]:
        """Wrap a callback so that it holds the screen's lock and its errors show in the widget."""

        def guarded(*arguments: Any) -> None:
            outermost = not getattr(_callbacks, "active", False)
            with SCREEN:
                _callbacks.active = True
                try:
                    if not keep_error:
                        self._callback_error = None
                    callback(*arguments)
                except Exception as error:
                    self._callback_error = error
                finally:
                    _callbacks.active = not outermost
                self._show_status()
            if paced and outermost:
                let_pictures_catch_up()

        return guarded

    def request(
        self, job: Callable[[], Iterable[Any]], draw: Callable[[Any], object], channel: str = "main"
    ) -> None:
        """Run the generator `job` in the background and `draw` each thing that it yields.

        A new request replaces the last one on its channel. The job must not touch widgets.
        """
        with SCREEN:
            if self.comm is not None:
                if channel not in self._runners:
                    self._runners[channel] = Runner(self._show_status)
                self._runners[channel].submit(job, draw)

    def cancel(self, channel: str = "main") -> None:
        if channel in self._runners:
            self._runners[channel].cancel()

    @property
    def error(self) -> Exception | None:
        """What the widget is showing as its error, if anything."""
        errors = (self._callback_error, *(runner.error for runner in list(self._runners.values())))
        return next(filter(None, errors), None)

    def wait(self, timeout: float | None = None) -> None:
        """Block until the picture is final, and raise the error if the work failed."""
        views = [widget for widget in widgets_in(self) if isinstance(widget, View)]
        while True:
            with SCREEN:
                busy = [r for view in views for r in view._runners.values() if r.busy]
            if not busy:
                break
            busy[0].wait(timeout)
        for view in views:
            if view.error is not None:
                raise view.error

    def _show_status(self) -> None:
        if self.comm is None:
            return
        runners = list(self._runners.values())
        note = "compiling, first use only…" * any(runner.compiling for runner in runners)
        busy = any(runner.busy for runner in runners)
        self._busy.value = f'<span class="pw-spinner"></span>{note}' if busy else ""
        lines = {
            "pw-error": _in_words(self.error),
            "pw-code": self._show_code.value and self.code(),
        }
        self._message.value = "".join(
            f'<div class="{kind}">{html.escape(text)}</div>' for kind, text in lines.items() if text
        )

    def settings(self) -> dict[str, Any]:
        """The keyword arguments that give this widget's current state, for `code`."""
        return {}

    def code(self) -> str:
        """The line of Python that reproduces the current state."""
        return self._call(self.live.code())

    def _call(self, *arguments: str, **expressions: str) -> str:
        """A call of this class: `arguments` as source text, the settings, `expressions`."""
        keywords = {name: repr(value) for name, value in self.settings().items()} | expressions
        parts = [*arguments, *(f"{name}={text}" for name, text in keywords.items())]
        return f"pw.{type(self).__name__}({', '.join(parts)})"

    def savefig(self, path: str | os.PathLike[str], dpi: int = 300) -> None:
        """Write the plots on show as PNG, SVG or PDF, by the path's extension."""
        self.wait()
        save_picture(self, path, dpi)

    def close(self) -> None:
        """Stop all work, unlink from the LiveModel, and release every widget inside."""
        if self.comm is None or not hasattr(self, "_header"):
            super().close()
            return
        with SCREEN:
            inside = list(widgets_in(self))[1:]
            super().close()
            for runner in self._runners.values():
                runner.cancel()
            for unwatch in self._unwatch:
                unwatch()
            for widget in inside:
                widget.close()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        bundle = super()._repr_mimebundle_(**options)
        if has_picture(self):
            add_preview(self, bundle)
        return bundle

    def __repr__(self) -> str:
        return f"{type(self).__name__}({type(self.live.model).__name__})"


def _in_words(error: Exception | None) -> str:
    if error is None or isinstance(error, ValueError):
        return str(error or "")
    return f"This could not be drawn ({type(error).__name__}: {error}). wait() shows the traceback."


def widgets_in(value: Any, seen: set[int] | None = None) -> Iterator[W.Widget]:
    """Every widget that can be reached from `value`: children, layouts, styles, marks, scales."""
    seen = set() if seen is None else seen
    if isinstance(value, W.Widget) and id(value) not in seen:
        seen.add(id(value))
        yield value
        yield from widgets_in([*value._trait_values.values(), getattr(value, "parts", None)], seen)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from widgets_in(item, seen)


def discard(widget: W.Widget) -> None:
    """Close a widget that has left the page, and all inside it."""
    for part in list(widgets_in(widget)):
        part.close()


def set_visible(widget: W.Widget, visible: bool) -> None:
    widget.layout.display = None if visible else "none"


def row(*children: W.Widget) -> W.HBox:
    """Plots or widgets side by side, wrapping where the page is narrow."""
    return W.HBox(children).add_class("pw-row")


def controls(*children: W.Widget) -> W.HBox:
    """A compact line of dropdowns, checkboxes and buttons."""
    return W.HBox(children).add_class("pw-controls")


class Note(W.HTML):
    """A read-out of plain text. `lines` reserves room, so that the page does not jump."""

    def __init__(self, text: str = "", lines: int = 1) -> None:
        super().__init__(html.escape(text), layout={"min_height": f"{1.45 * lines}em"})
        self.text = text
        self.add_class("pw-note")

    def show(self, text: str) -> None:
        self.text, self.value = text, html.escape(text).replace("\n", "<br>")
