"""The shared, changing model through which widgets are linked."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import traitlets

from plrnn_widgets.models.addresses import Address, Addressable
from plrnn_widgets.models.maps import PlanarMap, SkewTentMap
from plrnn_widgets.widgets.runner import SCREEN

_MOST_SPELLED = 24


class LiveModel(traitlets.HasTraits):
    """Holds the current model or switched system. Widgets on one LiveModel follow each other.

    `model` and `highlighted` (a cycle, or None) are traits, so `live.observe(f, "model")` works.

    >>> live = pw.LiveModel(pw.examples.skew_tent())
    >>> live.set(a_r=-0.5)
    >>> live.model
    SkewTentMap(a_l=0.2, a_r=-0.5, h=1)
    """

    model: Any = traitlets.Any()
    highlighted: Any = traitlets.Any(None, allow_none=True)

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = self.initial = model

    @classmethod
    def of(cls, model: Any) -> "LiveModel":
        """The LiveModel itself, or a new one around a plain model."""
        return model if isinstance(model, LiveModel) else cls(model)

    @traitlets.validate("model")
    def _validate_model(self, proposal: Any) -> Any:
        if not isinstance(proposal.value, Addressable):
            raise ValueError(
                f"expected a model or a switched system, got {type(proposal.value).__name__}"
            )
        return proposal.value

    def set(self, changes: Mapping[str, Any] | None = None, /, **named: Any) -> None:
        """Change parameters, by name or by address, as `model.replace` does."""
        with SCREEN:
            self.model = self.model.replace(changes, **named)

    def reset(self) -> None:
        """Go back to the model that this LiveModel was made with."""
        self.model = self.initial

    def code(self) -> str:
        """An expression for the current model, in which `model` is the one first given."""
        if isinstance(self.model, PlanarMap | SkewTentMap):
            values = ", ".join(f"{name}={value!r}" for name, value in self.model.parameters.items())
            return f"pw.{type(self.model).__name__}({values})"
        before, after = self.initial.parameters, self.model.parameters
        if self.initial.shapes != self.model.shapes:
            return "live.model"
        changed = [
            str(Address(name, tuple(entry)))
            for name in after
            for entry in np.argwhere(before[name] != after[name])[:_MOST_SPELLED].tolist()
        ]
        changes = {address: self.model[address] for address in changed[:_MOST_SPELLED]}
        if self.initial.replace(changes) != self.model:
            return "live.model"
        held = f".with_input({before['s'].tolist()})" if "s" in before else ""
        return f"model{held}.replace({changes})" if changes else f"model{held}"

    def __repr__(self) -> str:
        return f"LiveModel({self.model!r})"
