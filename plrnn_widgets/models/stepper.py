"""A form packed for the compiled steps, and its orbits by the step that suits the job."""

from functools import cached_property, partial

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.form import Form
from plrnn_widgets.models.panels import Panels, fill_panel_orbits
from plrnn_widgets.models.stepping import Wiring, fill_block_orbits, fill_orbits, fill_wide_orbits
from plrnn_widgets.parallel import checkpoint, slices

_WORK_PER_BLOCK = 30_000_000
_STARTS_IN_PANELS = 32


class Stepper:
    """Each packing is made when it is first used."""

    def __init__(self, form: Form) -> None:
        self.form = form

    @cached_property
    def wiring(self) -> Wiring:
        return Wiring.of(self.form)

    @cached_property
    def panels(self) -> Panels:
        return Panels.of(self.form)

    @cached_property
    def rows(self) -> tuple[Floats, Floats]:
        A, W1, W2, h1, h2, C = self.form[:6]
        return np.column_stack([W2, h2]).T.copy(), np.column_stack([W1, A, C, h1])

    @cached_property
    def weights(self) -> int:
        """How many are not zero."""
        form = self.form
        return int(sum(np.count_nonzero(part != 0) for part in (*form[:3], form.C, form.C2)))

    @cached_property
    def cost(self) -> int:
        """About the number of operations in one step of one state."""
        size, inputs = self.form.C.shape
        return self.weights + 2 * size + inputs + len(self.form.h2)

    @property
    def prefers_panels(self) -> bool:
        """Whether there are weights enough to repay the packing and compiling of panels."""
        return self.cost > (400 if len(self.form.h1) > 3 else 1000)

    @property
    def is_wide(self) -> bool:
        """Whether a few units have hidden ReLUs enough to fill vector registers."""
        hidden, size = self.form.W2.shape
        return not self.form.smooth and size <= 8 and hidden >= 8 * max(size, 4)

    def orbits(self, starts: Floats, inputs: Floats) -> Floats:
        """For starts (n, M) and inputs (T, K), the orbits (T + 1, n, M)."""
        orbits = np.empty((len(inputs) + 1, *starts.shape))
        orbits[0] = starts
        if self.is_wide:
            width, (inner, outer) = len(starts), self.rows
            fill = partial(fill_wide_orbits, inner, outer, np.ones(outer.shape[1]))
        elif self.prefers_panels:
            width = min(len(starts), _STARTS_IN_PANELS)
            fill = partial(fill_panel_orbits, self.panels.with_room(width))
        elif len(starts) >= 8 and orbits.size > 100_000:
            width = min(len(starts), max(64, 16_384 // self.wiring.signals))
            fill = partial(fill_block_orbits, self.wiring, np.zeros((self.wiring.signals, width)))
        else:
            width = len(starts)
            fill = partial(fill_orbits, self.wiring, np.zeros(self.wiring.signals))
        for columns in slices(len(starts), max(1, width)):
            for rows in slices(len(inputs), 1 + _WORK_PER_BLOCK // (self.cost * max(4, width))):
                checkpoint()
                part = orbits[rows.start : rows.stop + 1, columns]
                fill(inputs[rows], block := np.ascontiguousarray(part))
                part[:] = block
        return orbits
