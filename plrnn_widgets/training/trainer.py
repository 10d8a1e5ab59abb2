"""The optimiser loop."""

import dataclasses
import logging
import math
import time
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import Floats
from plrnn_widgets.checks import frozen as read_only
from plrnn_widgets.jit import kernel
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import progress
from plrnn_widgets.training.batches import Batches
from plrnn_widgets.training.forcing import contracting_strength
from plrnn_widgets.training.gradient import Objective
from plrnn_widgets.training.look_ahead import comes_to_rest
from plrnn_widgets.training.parameters import Frozen, Packing
from plrnn_widgets.training.run import TrainingRun
from plrnn_widgets.training.settings import Settings
from plrnn_widgets.training.trials import Trials

_MEAN_DECAY, _SQUARE_DECAY, _EPSILON = 0.9, 0.999, 1e-8  # Adam's usual constants
_CONTRACTION = 0.99  # Theorem 4 needs a factor strictly below 1
_SNAPSHOT_ENTRIES = 8_000_000  # 64 MB
_LEAST_LEAK = 1e-6


class _State(NamedTuple):
    """Replaced as a whole, so that an interrupt never leaves half an update."""

    done: int
    vector: Floats
    previous: Floats


@kernel(fastmath={"reassoc", "contract"}, _nrt=False)
def _norm(vector: Floats) -> float:
    """Not by BLAS, whose threads would go on spinning and take a core from the next update."""
    squares = 0.0
    for index in range(len(vector)):
        squares += vector[index] * vector[index]
    return math.sqrt(squares)


@kernel(_nrt=False)
def _adam(
    gradient: Floats, scale: float, rate: float, unbiased: float, before: Floats, after: Floats
) -> None:
    """Update the moments of `scale` × `gradient`, and overwrite the gradient with the step."""
    for i in range(len(gradient)):
        g = scale * gradient[i]
        after[0, i] = mean = _MEAN_DECAY * before[0, i] + (1 - _MEAN_DECAY) * g
        after[1, i] = square = _SQUARE_DECAY * before[1, i] + (1 - _SQUARE_DECAY) * g * g
        gradient[i] = rate * mean / (math.sqrt(square * unbiased) + _EPSILON)


class Trainer:
    """A run that can be paused: it takes the arguments of `train`, and `advance` does the work.

    >>> trainer = pw.training.Trainer(pw.PLRNN.random(2), pw.examples.cycle_data(), updates=50)
    >>> trainer.advance(20)
    >>> trainer.run
    TrainingRun(PLRNN(size=2), paused after 20 of 50 updates)
    """

    def __init__(
        self, model: Model, data: ArrayLike, *, inputs: ArrayLike | None = None,
        frozen: Frozen = (), **settings: Any,
    ) -> None:  # fmt: skip
        self.settings, self.trials = Settings.of(settings), Trials.of(model, data, inputs)
        self._packing, self._batches = Packing(model), Batches(self.trials, self.settings)
        start, free = self._packing.vector(model.parameters), self._packing.free(frozen)
        unmasked = not (isinstance(frozen, Mapping) and "s" in frozen)
        if "s" in model.parameters and unmasked:  # a held input is not a weight
            free &= self._packing.free("s")
        self._objective = Objective(
            self._packing, free, self.trials, self.settings.forcing_interval, self._batches.size,
            self._batches.length - 1,
        )  # fmt: skip
        forced = self._objective.layout.graph.forced
        if self.settings.teacher_forcing == "bound" and forced < model.size:
            raise ValueError(
                f'teacher_forcing="bound" needs all {model.size} units forced, but the data reach '
                f"only {forced}; give a number, or a model with a readout"
            )
        self._rates = self.settings.schedule()
        self._history = np.empty((3, self.settings.updates))
        self._state = _State(0, start, start)
        # Adam's means of the gradient and of its square. Updates read and write the two in turn.
        self._moments = np.zeros((2, 2, len(start)))
        self._snapshots, self._stride = {0: start}, 1
        self._room = max(2, min(self.settings.snapshots, _SNAPSHOT_ENTRIES // len(start)))
        self._leaps: set[int] = set()
        self._diverged = False

    @property
    def done(self) -> int:
        """The number of updates so far."""
        return self._state.done

    @property
    def status(self) -> str:
        if self._diverged:
            return "diverged"
        return "finished" if self.done == self.settings.updates else "paused"

    @property
    def run(self) -> TrainingRun:
        """Everything so far. After divergence, the last model is the last with a finite loss."""
        state = self._state
        last = max(0, state.done - self._diverged)
        kept = {update: vector for update, vector in self._snapshots.items() if update < last}
        kept[last] = state.previous if self._diverged else state.vector
        losses, norms, forcing = read_only(self._history[:, : state.done].copy())
        return TrainingRun(
            initial=self._packing.model,
            snapshots=read_only(np.array(list(kept.values()))),
            snapshot_updates=read_only(np.array(list(kept))),
            losses=losses,
            gradient_norms=norms,
            forcing=forcing,
            leaps=read_only(np.array(sorted(self._leaps), dtype=np.int64)),
            status=self.status,
            settings=dataclasses.asdict(self.settings) | {"sequence_length": self._batches.length},
        )

    def advance(self, updates: int, seconds: float = math.inf) -> None:
        """Make up to `updates` more updates, and begin no other once `seconds` have passed."""
        deadline = time.monotonic() + seconds
        with np.errstate(all="ignore"):
            for _ in range(updates):
                if self.status != "paused":
                    break
                self._update()
                if time.monotonic() >= deadline:
                    break

    def _update(self) -> None:
        done, vector, _ = self._state
        settings, batch, alpha = self.settings, self._batches[done], self._strength(vector)
        loss, gradient = self._objective(vector, batch, alpha)
        norm, rate = _norm(gradient), self._rates[done]
        scale = settings.clip / norm if settings.clip is not None and norm > settings.clip else 1.0
        if settings.optimizer == "adam":
            rate /= 1 - _MEAN_DECAY ** (done + 1)
            unbiased = 1 / (1 - _SQUARE_DECAY ** (done + 1))
            step = gradient
            _adam(step, scale, rate, unbiased, self._moments[done % 2], self._moments[1 - done % 2])
        else:
            step = gradient * (scale * rate)
        following = self._valid(vector - step)
        if not (math.isfinite(loss + norm) and np.isfinite(following).all()):
            self._diverged = True
            return
        if settings.look_ahead is not None:
            ahead = self._valid(vector - settings.look_ahead * step)
            if self._objective(ahead, batch, alpha)[0] < loss and self._leaves_rest(vector, ahead):
                following = ahead
                self._leaps.add(done)
        self._history[:, done] = loss, norm, alpha
        self._state = _State(done + 1, following, vector)
        self._keep_snapshot()

    def _strength(self, vector: Floats) -> float:
        if self.settings.teacher_forcing != "bound":
            return self.settings.teacher_forcing
        form = self._packing.model.form_with(self._packing.named(vector))
        return contracting_strength(form, self.settings.forcing_interval, _CONTRACTION)

    def _valid(self, vector: Floats) -> Floats:
        """A reservoir's leak stays in (0, 1]."""
        if "leak" in self._packing.model.parameter_names:
            leak = self._packing.named(vector)["leak"]
            leak[...] = np.where(leak > 0, np.minimum(leak, 1), _LEAST_LEAK)
        return vector

    def _leaves_rest(self, vector: Floats, ahead: Floats) -> bool:
        if not np.isfinite(ahead).all():
            return False
        start, rebuilt = self.trials.states(self._packing.model, 1)[0], self._packing.rebuilt
        return not comes_to_rest(rebuilt(ahead), start) and comes_to_rest(rebuilt(vector), start)

    def _keep_snapshot(self) -> None:
        """Keep evenly spaced snapshots, and every second one when room runs out."""
        if self.done % self._stride == 0:
            self._snapshots[self.done] = self._state.vector
        if len(self._snapshots) >= self._room:
            self._stride *= 2
            self._snapshots = {u: v for u, v in self._snapshots.items() if u % self._stride == 0}


def train(
    model: Model,
    data: ArrayLike,
    teacher_forcing: float | str = Settings.teacher_forcing,
    updates: int = Settings.updates,
    seed: int = Settings.seed,
    *,
    inputs: ArrayLike | None = None,
    frozen: Frozen = (),
    **settings: Any,
) -> TrainingRun:
    """Fit `model` to `data` by gradient descent on the loss of `loss_and_gradient`.

    The defaults suit data with mean 0 and variance 1. An interrupt or a non-finite loss ends the
    run early: everything so far is kept, and `run.status` says which it was.

    Parameters
    ----------
    teacher_forcing : α, or "bound" for just above each update's `forcing_bound`.
    seed : chooses the batches.
    inputs, frozen, forcing_interval : as for `loss_and_gradient`.
    optimizer : "adam" (the default) or "sgd".
    learning_rate : a number, or rates that the run passes through geometrically at even
        intervals. The default is (1e-2, 1e-4).
    clip : the largest norm of a gradient; longer ones are scaled down. None is no limit, and the
        default for SGD. For Adam it is 1, since one explosion would stall it for a long time.
    batch_size : how many sequences an update draws, 16 by default. If there are no more than
        that, each update uses them all.
    sequence_length : by default 100, or whole trials if there are several of up to 500 steps.
    look_ahead : a factor such as 10. The step is made that much longer whenever the model rests
        at a stable fixed point, would no longer do so, and would have a lower loss.
    snapshots : at most this many evenly spaced models are kept, 500 by default, in at most 64 MB.

    >>> run = pw.train(pw.PLRNN.random(2), pw.examples.cycle_data(), updates=2000)
    >>> run
    TrainingRun(PLRNN(size=2), finished 2,000 updates)
    >>> bool(run.losses[-1] < run.losses[0] / 100)
    True
    """
    settings |= {"teacher_forcing": teacher_forcing, "updates": updates, "seed": seed}
    trainer = Trainer(model, data, inputs=inputs, frozen=frozen, **settings)
    try:
        with progress("training", trainer.settings.updates) as advance:
            while trainer.status == "paused":
                trainer.advance(10)
                advance(10)
        run = trainer.run
    except KeyboardInterrupt:
        run = dataclasses.replace(trainer.run, status="interrupted")
    if run.status != "finished":
        logging.getLogger("plrnn_widgets").warning(run.message)
    return run
