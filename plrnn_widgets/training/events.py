"""The bifurcations along a sequence of models, set beside the jumps of their loss."""

import reprlib
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats, frozen, real_array
from plrnn_widgets.dynamics.bifurcations import bifurcations_along
from plrnn_widgets.dynamics.events import Bifurcation, Bifurcations
from plrnn_widgets.models.base import Model
from plrnn_widgets.results import Result, counted
from plrnn_widgets.training.jumps import THRESHOLD, WINDOW, LossJump, loss_jumps

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class TrainingEvents(Result, Sequence[Bifurcation]):
    """A sequence of bifurcations whose `value` is an update, and the loss `jumps` beside them.

    Most events only move an unstable cycle, or carry a stable one across a border. A jump is said
    to coincide with a bifurcation if one that `changes_attractors` lies within `reach` updates:
    two of the jumps' windows, or the distance between checkpoints if that is more.
    """

    bifurcations: Bifurcations
    jumps: tuple[LossJump, ...]
    updates: Floats
    reach: float

    def __getitem__(self, index: Any) -> Any:
        return self.bifurcations[index]

    def __len__(self) -> int:
        return len(self.bifurcations)

    @cached_property
    def decisive(self) -> tuple[Bifurcation, ...]:
        """The events that change which periods are stable."""
        return tuple(e for e in self if e.changes_attractors and e.involves_attractor)

    def near(self, update: float) -> tuple[Bifurcation, ...]:
        """The decisive events within reach of an update."""
        return tuple(event for event in self.decisive if abs(event.value - update) <= self.reach)

    @property
    def coinciding(self) -> tuple[LossJump, ...]:
        """The jumps that have a decisive event within reach."""
        return tuple(jump for jump in self.jumps if self.near(jump.update))

    @property
    def chance(self) -> float:
        """How often a jump at a random update would coincide: the share of the run in reach."""
        first, last = self.updates[[0, -1]]
        values = np.array([event.value for event in self.decisive])
        starts, ends = (np.clip(values + side * self.reach, first, last) for side in (-1, 1))
        covered = ends - np.maximum(starts, np.append(first, ends[:-1]))
        return float(covered.sum() / ((last - first) or 1))

    def __repr__(self) -> str:
        jumps = (
            f"{counted(len(self.jumps), 'loss jump')}, {len(self.coinciding)} beside a bifurcation"
        )
        return f"TrainingEvents({counted(len(self), 'bifurcation')}; {jumps})"

    def to_frame(self) -> "pd.DataFrame":
        """Events and jumps in order. `beside` names the other kind's rows within reach."""
        import pandas as pd

        rows, decisive = [], self.decisive
        for event in self:
            near = [j for j in self.jumps if abs(j.update - event.value) <= self.reach]
            beside = ", ".join(f"jump at {jump.update}" for jump in near if event in decisive)
            what = f"{event.name} {event.change}"
            rows.append((event.value, event.kind, what, event in decisive, beside))
        for jump in self.jumps:
            beside = ", ".join(dict.fromkeys(event.kind for event in self.near(jump.update)))
            rows.append((jump.update, "loss jump", f"loss × {jump.factor:.3g}", False, beside))
        columns = ["update", "kind", "what", "decisive", "beside"]
        return pd.DataFrame(sorted(rows, key=lambda row: row[0]), columns=columns)


def checkpoint_bifurcations(
    models: Sequence[Model],
    max_period: int = 4,
    *,
    updates: ArrayLike | None = None,
    losses: ArrayLike | None = None,
    threshold: float = THRESHOLD,
    window: int = WINDOW,
    executor: Executor | None = None,
) -> TrainingEvents:
    """Follow the cycles through models of one structure, and name each event between them.

    The events are those of the free-running model on the straight line from one checkpoint to the
    next, so the closer the checkpoints are, the closer that is to the path that training took.

    Parameters
    ----------
    updates : when each model was saved; 0, 1, 2 … by default.
    losses : one for each update from 0, or one for each model. In the second case `window` counts
        models. `threshold` and `window` go to `loss_jumps`.

    >>> models = [pw.examples.skew_tent(a_r) for a_r in (-0.5, -0.8, -1.2)]
    >>> events = pw.training.checkpoint_bifurcations(models, 2, updates=[0, 100, 200])
    >>> sorted((event.kind, round(event.value)) for event in events)
    [('BCB', 150), ('DFB', 150)]
    """
    models = [models] if isinstance(models, Model) else list(models)
    if not models:
        raise ValueError("expected at least one model, got none")
    times = real_array(
        "updates", range(len(models)) if updates is None else updates, (len(models),)
    )
    curve = real_array("losses", [] if losses is None else losses)
    if ((gaps := np.diff(times)) <= 0).any():
        raise ValueError(f"updates must increase, got {reprlib.repr(times.tolist())}")
    jumps = loss_jumps(curve, threshold, window)
    spacing = float(np.median(gaps if gaps.size else 1))
    reach = max(2.0 * window, spacing)
    if len(curve) == len(models):
        jumps = tuple(LossJump(round(times[jump.update]), jump.factor) for jump in jumps)
        reach = 2 * window * spacing
    elif losses is not None and len(curve) < times[-1]:
        raise ValueError(
            f"losses must have one entry for each of the {len(models)} models or each of the "
            f"{times[-1]:,.0f} updates, got {len(curve):,}"
        )
    events = bifurcations_along(models, max_period, times, executor=executor)
    return TrainingEvents(events, jumps, frozen(times), reach)
