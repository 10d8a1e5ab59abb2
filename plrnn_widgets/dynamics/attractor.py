"""One attractor, with the trap that recognises the orbits that have reached it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.cycle import Cycle, point_frame
from plrnn_widgets.dynamics.traps import Traps, cloud_trap
from plrnn_widgets.models.base import Model
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_WORD = 12


@dataclass(frozen=True, eq=False, repr=False)
class Attractor(Result):
    """A stable cycle, or a chaotic or quasiperiodic attractor on which `points` are an orbit.

    `kind` is "periodic", "chaotic" or "quasiperiodic", and `lyapunov` the largest exponent.
    An unstable cycle on a border that draws in a whole wedge of states counts too, as "one-sided".
    """

    model: Model
    points: Floats
    kind: str
    lyapunov: float
    cycle: Cycle | None
    trap: Traps
    cloud: Floats  # the states from which the trap was made

    @property
    def period(self) -> int | None:
        return None if self.cycle is None else self.cycle.period

    @property
    def itinerary(self) -> tuple[str, ...] | None:
        return None if self.cycle is None else self.cycle.itinerary

    @cached_property
    def name(self) -> str:
        """Such as "fixed point R", "3-cycle RLL", "27-cycle" or "chaotic"."""
        if self.cycle is None:
            return self.kind
        noun = "fixed point" if self.period == 1 else f"{self.period}-cycle"
        regions = self.itinerary or ()
        word = ("" if len(self.model.form.h2) == 1 else " ").join(regions)
        name = f"{noun} {word}" if word.strip() and len(word) <= _LONGEST_WORD else noun
        return name if self.cycle.stable else f"{name} (one-sided)"

    @property
    def outside_clamp(self) -> bool:
        """Whether it leaves the box that the network was clamped to in training."""
        return bool(self.model.outside_clamp(self.cloud).any())

    @property
    def rank(self) -> tuple[Any, ...]:
        """The standard order: by period with the aperiodic last, then by position."""
        return self.period or np.inf, *(float(f"{x:.2g}") for x in self.points.mean(axis=0)[:16])

    def widened(self, other: "Attractor") -> "Attractor":
        """This aperiodic attractor, with what another sample of it adds."""
        cloud = np.concatenate([self.cloud, other.cloud])
        lead = max(self, other, key=lambda sample: sample.lyapunov > 0)
        trap = cloud_trap(cloud)
        return replace(self, kind=lead.kind, lyapunov=lead.lyapunov, trap=trap, cloud=cloud)

    def __repr__(self) -> str:
        return f"Attractor({self.name}{', outside the clamp' * self.outside_clamp})"

    def to_frame(self) -> "pd.DataFrame":
        return point_frame(self.points)
