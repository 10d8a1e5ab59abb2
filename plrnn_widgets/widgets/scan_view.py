"""The base of the widgets that plot over one or two parameters, where the model is a point."""

from collections.abc import Sequence
from typing import Any

from plrnn_widgets.dynamics.curves import Span, read_spans
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.widgets.base import View, controls, discard
from plrnn_widgets.widgets.scan_controls import ParameterChooser, structure
from plrnn_widgets.widgets.suggestions import scan_range, telling_parameters


class ScanView(View):
    """Keeps the axes of `plot`, their choosers, and the model's place in step.

    A subclass says how to `_scan`, `_show_point` and `_describe`. Its constructor arranges
    `_choices` and `plot`, and ends with `_show_axes`, `_start` and `_link`.
    """

    def __init__(self, model: Any, title: str, labels: Sequence[str], height: int) -> None:
        super().__init__(model, title)
        self.plot, self._choices = self.canvas("", "", height), controls()
        self.addresses: tuple[str, ...] = ()
        self._labels = labels  # of the choosers, one for each axis
        self._structure: Any = None  # for which the choosers were made
        self._followed: Any = None  # the model before the newest
        self._pointer: tuple[float, float] | None = None

    @property
    def choosers(self) -> tuple[ParameterChooser, ...]:
        return self._choices.children

    @property
    def spans(self) -> list[Span]:
        """The axes on show, each as `(address, low, high)`."""
        return [(name, *ends) for name, ends in zip(self.addresses, self.plot.view, strict=False)]

    @property
    def _point(self) -> list[float]:
        return [self.live.model[address] for address in self.addresses]

    @property
    def _outdated(self) -> bool:
        """Whether the model has another structure than that for which the axes were chosen."""
        return structure(self.live.model) != self._structure

    def _usual_addresses(self, model: Model) -> list[str]:
        """One for each axis. The most telling is on the last."""
        return telling_parameters(model)[len(self._labels) - 1 :: -1]

    def _fit_controls(self) -> None:
        """Adapt the subclass's own controls to a model of a new structure."""

    def _start(self) -> None:
        """Begin a picture on new axes."""
        self._scan()

    def _scan(self) -> None:
        """Compute the picture for the current model."""
        raise NotImplementedError

    def _show_point(self) -> None:
        """The model has moved along the axes, so the picture stands."""
        raise NotImplementedError

    def _describe(self) -> None:
        """Say what is under `_pointer`, if it is on the plot."""
        raise NotImplementedError

    def _link(self) -> None:
        self.plot.on_hover(self._hover)
        self.watch(self.live, self._follow, "model")

    def _show_axes(self, *axes: Any) -> None:
        """Each is `(address, low, high)`, an address alone, or None for the usual one."""
        model = self._followed = require_model(self.live.model)
        spans = self._completed(model, axes or [None] * len(self._labels))
        self.addresses = tuple(span[0] for span in spans)
        if self._outdated:
            old, self._structure = self.choosers, structure(model)
            pairs = zip(self.addresses, self._labels, strict=True)
            self._choices.children = [ParameterChooser(model, *pair) for pair in pairs]
            for chooser in self.choosers:
                self.watch(chooser, self._chosen)
            for chooser in old:
                discard(chooser)
            self._fit_controls()
        with self.quietly():
            for chooser, address in zip(self.choosers, self.addresses, strict=True):
                chooser.value = address
        x, y, *_ = *spans, ("", -1, 1)
        self.plot.set_labels(x[0], y[0])
        self.plot.set_view(x[1:], y[1:])

    def _completed(self, model: Model, axes: Sequence[Any]) -> Sequence[Span]:
        given: list[Any] = [(axis,) if isinstance(axis, str) else axis for axis in axes]
        usual = self._usual_addresses(model) if any(axis is None for axis in given) else []
        for index, axis in enumerate(given):
            if axis is None:
                taken = [str(model.locate(a[0])) for a in given if _is_spelled(a)]
                axis = (next(a for a in (usual[index], *usual) if a not in taken),)
            if _is_spelled(axis) and len(axis) == 1:
                address = str(model.locate_number(axis[0]))
                given[index] = (address, *scan_range(model, address))
        return read_spans(given[0], given[1], model) if len(given) == 2 else given

    def _chosen(self) -> None:
        """A parameter that was on show keeps its range. Choosing the other axis's swaps the two."""
        chosen, kept = [c.value for c in self.choosers], {span[0]: span for span in self.spans}
        if len(set(chosen)) < len(chosen):
            chosen = list(self.addresses[::-1])
        self._show_axes(*(kept.get(address, address) for address in chosen))
        self._start()

    def _follow(self) -> None:
        before, self._followed = self._followed, self.live.model
        if self._outdated:
            self._show_axes()
            self._start()
        elif structure(before) == self._structure and self._placed(before) == self.live.model:
            self._show_point()
        else:
            self._scan()

    def _placed(self, model: Model) -> Model:
        """Another model, moved to the current one's point."""
        return model.replace(self._changes(self._point))

    def _changes(self, point: Sequence[float]) -> dict[str, float]:
        return dict(zip(self.addresses, point, strict=False))

    def _move(self, *point: float) -> None:
        self._pointer = None
        self.live.set(self._changes(point))

    def _hover(self, point: tuple[float, float] | None) -> None:
        self._pointer = point
        self._describe()

    def _spell(self, point: Sequence[float]) -> str:
        return ", ".join(f"{name} = {value:.4g}" for name, value in self._changes(point).items())


def _is_spelled(axis: Any) -> bool:
    """Whether an axis begins with an address. What else it may be is refused when it is read."""
    return isinstance(axis, tuple | list) and len(axis) > 0
