"""The record of a training run."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from plrnn_widgets.checks import Floats, Integers, whole_number
from plrnn_widgets.models.base import Model
from plrnn_widgets.results import Result, counted
from plrnn_widgets.training.events import TrainingEvents, checkpoint_bifurcations
from plrnn_widgets.training.jumps import THRESHOLD, WINDOW, LossJump, loss_jumps
from plrnn_widgets.training.parameters import Packing

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class TrainingRun(Result):
    """What `train` returns. Entry u of each history belongs to the model after u updates.

    Attributes
    ----------
    initial : the model before training.
    snapshots : one row of parameters, in the order of `initial.addresses()`, for each entry of
        `snapshot_updates`. The first and the last model are always among them.
    losses, gradient_norms, forcing : the batch's loss, its gradient's norm before clipping, and α.
    leaps : the updates that took the look-ahead step.
    status : "finished", "interrupted", "diverged" or "paused".
    """

    initial: Model
    snapshots: Floats
    snapshot_updates: Integers
    losses: Floats
    gradient_norms: Floats
    forcing: Floats
    leaps: Integers
    status: str
    settings: dict[str, Any]

    @cached_property
    def model(self) -> Model:
        """The trained model."""
        return self.model_at(self.snapshot_updates[-1])

    @cached_property
    def models(self) -> tuple[Model, ...]:
        """The model of each snapshot."""
        return tuple(map(Packing(self.initial).rebuilt, self.snapshots))

    def model_at(self, update: int) -> Model:
        """The model of the snapshot nearest to `update`."""
        distances = np.abs(
            self.snapshot_updates - whole_number("update", update, 0, len(self.losses))
        )
        return Packing(self.initial).rebuilt(self.snapshots[distances.argmin()])

    def values(self, address: str) -> Floats:
        """A parameter, or one entry of it, in each snapshot."""
        name, entry = self.initial.locate(address)
        packing = Packing(self.initial)
        return self.snapshots[:, packing.named(np.arange(packing.count))[name][entry]]

    def jumps(self, threshold: float = THRESHOLD, window: int = WINDOW) -> tuple[LossJump, ...]:
        """Where the loss changes abruptly: see `loss_jumps`."""
        return loss_jumps(self.losses, threshold, window)

    def bifurcations(
        self, max_period: int = 4, *, threshold: float = THRESHOLD, window: int = WINDOW,
        executor: Executor | None = None,
    ) -> TrainingEvents:  # fmt: skip
        """Events between snapshots, beside the loss jumps: see `checkpoint_bifurcations`."""
        return checkpoint_bifurcations(
            self.models, max_period, updates=self.snapshot_updates, losses=self.losses,
            threshold=threshold, window=window, executor=executor,
        )  # fmt: skip

    @property
    def message(self) -> str:
        """What became of the run, in a sentence."""
        if self.status != "diverged":
            return f"Training {self._outcome()}."
        kept = "the last one with a finite loss" if len(self.losses) else "the untrained one"
        return (
            f"Training {self._outcome()}: the loss or its gradient was not finite. The run's model "
            f"is {kept}. Try standardised data, more teacher_forcing, a lower learning_rate, "
            "or clip."
        )

    def _outcome(self) -> str:
        planned = counted(self.settings["updates"], "update")
        if self.status == "finished":
            return f"finished {planned}"
        return f"{self.status} after {len(self.losses):,} of {planned}"

    def __repr__(self) -> str:
        return f"TrainingRun({self.initial!r}, {self._outcome()})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {"loss": self.losses, "gradient_norm": self.gradient_norms}
        return pd.DataFrame(columns | {"teacher_forcing": self.forcing}).rename_axis("update")
