"""The echo index of one input: how many stable responses an ensemble of starts settles into."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats, Integers, frozen, real_array, real_number, within_memory
from plrnn_widgets.echo.drive import Drive
from plrnn_widgets.echo.ensemble import Ensemble, Verdict, follow, looks, order_of
from plrnn_widgets.echo.starts import place_starts
from plrnn_widgets.echo.systems import SwitchedSystem, read_box, require_system
from plrnn_widgets.echo.words import MAX_STEPS, read_symbols
from plrnn_widgets.models.base import Model
from plrnn_widgets.parallel import progress
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

CUTOFF = 0.05


class Response(NamedTuple):
    """Starts that ended together."""

    state: Floats  # at the end of the input
    share: float  # of the starts
    merged_at: int | None  # the step by which they were one orbit; None if they are not yet
    exponent: float  # conditional Lyapunov exponent, per step; NaN if it was not measured


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class EchoIndex(Result):
    """The responses to one input, up to its end.

    `index` counts responses that have converged and attract; it is None otherwise, and `reason`
    says why. `clusters` is the echo paper's estimate, single linkage of the `end_states`, and
    `counts` is that estimate at each of `times`. `labels` gives each start's place in `responses`
    (−1 if it diverged); until the ensemble has settled, these are merely the clusters.
    """

    index: int | None
    reason: str
    clusters: int
    responses: tuple[Response, ...]
    labels: Integers
    starts: Floats
    end_states: Floats
    times: Integers
    counts: Integers
    orbits: Floats | None

    @property
    def settled(self) -> bool:
        return self.index is not None

    @property
    def steps(self) -> int:
        return int(self.times[-1])

    @property
    def shares(self) -> Floats:
        return np.array([response.share for response in self.responses])

    @property
    def exponents(self) -> Floats:
        return np.array([response.exponent for response in self.responses])

    @property
    def diverged(self) -> float:
        """The share of the starts that diverged."""
        return float(np.mean(self.labels < 0))

    def __repr__(self) -> str:
        horizon = f"for this input up to step {self.steps:,}"
        if self.settled:
            return f"EchoIndex({self.index} {horizon}, from {counted(len(self.starts), 'start')})"
        return f"EchoIndex(None {horizon}: {self.reason})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        rows = [(r.share, r.merged_at, r.exponent, r.state.round(4)) for r in self.responses]
        table = pd.DataFrame(rows, columns=["share", "merged at", "exponent", "end state"])
        return table.rename_axis("response" if self.settled else "cluster")


def echo_index(
    system: SwitchedSystem | Model,
    inputs: Any,
    starts: Any = 50,
    box: Any = None,
    *,
    cutoff: float = CUTOFF,
    seed: int = 0,
    orbits: Any = False,
) -> EchoIndex:
    """Drive many starts with one input, and count the stable responses that they end in.

    `inputs` is a sequence of symbols for a `SwitchedSystem`, or a real series (steps, inputs) for a
    model. `starts` is a number of states to draw from `box`, or the states themselves. The default
    box is [−1, 1]ⁿ for a tanh network, and is scaled from the driven orbit for a PLRNN. `cutoff` is
    the linking distance of `.clusters`, relative to that box's half-width.

    The exponent of a response is the mean of log |δ_{t+1}| / |δ_t| over the second half of the
    input, for a small perturbation δ that receives the same input.

    `orbits=True` keeps every state, shape (steps + 1, starts, size). A matrix (k, size) keeps only
    the k coordinates `matrix @ state`.

    >>> system = pw.examples.echo_system()
    >>> pw.echo_index(system, ([0] * 10 + [1] * 17) * 100)
    EchoIndex(2 for this input up to step 2,700, from 50 starts)
    >>> pw.echo_index(system, ([0] * 10 + [1] * 18) * 100).index
    1
    """
    drive, box = read_drive(system, inputs, box)
    cutoff = read_cutoff(cutoff)
    view = _read_view(orbits, drive.size)
    ensemble = place_starts(drive, starts, box, seed)
    first_states = ensemble.states.copy()
    kept = None if orbits is False else _Recording(ensemble, view, drive.steps)
    times = looks(drive.steps, detail=80)
    counts: list[int] = []
    with progress("Driving the starts", drive.steps) as advance:

        def on_look(time: int) -> None:
            advance(time - times[max(len(counts) - 1, 0)])
            alone = len(ensemble.ids) < 2
            counts.append(len(ensemble.ids) if alone else int(ensemble.clusters(cutoff)[0]))

        follow(drive, ensemble, times, on_look, kept.add if kept else None)
    if kept:  # orbits that met at the last look end where their leader does
        kept.add(slice(-1, None), ensemble.states[:, None])
    verdict = Verdict(ensemble.verdicts()[0])
    settled = verdict is Verdict.SETTLED
    labels, responses = _responses(ensemble, 0.0 if settled else cutoff)
    return EchoIndex(
        index=len(responses) if settled else None,
        reason=verdict.reason,
        clusters=counts[-1],
        responses=responses,
        labels=frozen(labels),
        starts=frozen(first_states),
        end_states=frozen(_of_each_start(ensemble.states, ensemble)),
        times=frozen(np.array(times)),
        counts=frozen(np.array(counts)),
        orbits=None if kept is None else frozen(kept.orbits),
    )


def read_cutoff(cutoff: Any) -> float:
    if real_number("cutoff", cutoff) <= 0:
        raise ValueError(f"cutoff must be positive, got {cutoff}")
    return float(cutoff)


def read_drive(system: Any, inputs: Any, box: Any) -> tuple[Drive, Floats | None]:
    """Validate a system with symbols, or a model with a series, and the box of either."""
    if not isinstance(system, Model):
        system = require_system(system, box)
        symbols = read_symbols("symbols", inputs, system.n_symbols)
        return Drive.of_system(system, symbols), system.box
    if inputs is None or not 0 < np.size(inputs) <= MAX_STEPS * max(system.n_inputs, 1):
        given = "None" if inputs is None else f"shape {np.shape(inputs)}"
        raise ValueError(f"inputs must be a series of 1 to {MAX_STEPS:,} steps, got {given}")
    drive = Drive.of_series(system, system.read_inputs(inputs))
    return drive, None if box is None else read_box(box, system.size)


def _read_view(orbits: Any, size: int) -> Floats | None:
    return None if isinstance(orbits, bool) else real_array("orbits", orbits, ("k", size))


def _of_each_start(rows: Floats, ensemble: Ensemble) -> Floats:
    """Spread one row for each live orbit over all the starts. Those that diverged get NaN."""
    return np.concatenate([rows, np.full((1, *rows.shape[1:]), np.nan)])[ensemble.places]


class _Recording:
    """The orbits of all the starts, seen through a matrix if there is one."""

    def __init__(self, ensemble: Ensemble, view: Floats | None, steps: int) -> None:
        self.ensemble, self.view = ensemble, view
        starts = self._seen(ensemble.states)
        within_memory("the orbits", (steps + 1) * starts.size)
        self.orbits = np.full((steps + 1, *starts.shape), np.nan)
        self.orbits[0] = starts

    def _seen(self, states: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return states if self.view is None else states @ self.view.T

    def add(self, window: slice, trail: Floats) -> None:
        self.orbits[1:][window] = _of_each_start(self._seen(trail), self.ensemble).swapaxes(0, 1)


def _responses(ensemble: Ensemble, radius: float) -> tuple[Integers, tuple[Response, ...]]:
    """Group the live orbits, in the order of their end states, and label the starts."""
    links, places, exponents = ensemble.link(radius)[0], ensemble.places, ensemble.exponents
    heads = np.unique(links)
    heads = heads[order_of(ensemble.states[heads] / ensemble.scale)]
    number = np.zeros(len(links), np.intp)
    number[heads] = np.arange(len(heads))
    labels = np.append(number[links], -1)[places]
    members = np.bincount(labels + 1, minlength=len(heads) + 1)[1:]
    merged_at = np.zeros(len(heads) + 1, np.intp)
    np.maximum.at(merged_at, labels, ensemble.merged_at)
    whole = np.bincount(links)[heads] == 1
    states, shares = frozen(ensemble.states[heads]), (members / len(labels)).tolist()
    times = [int(time) if one else None for time, one in zip(merged_at[:-1], whole, strict=True)]
    return labels, tuple(map(Response, states, shares, times, exponents[heads].tolist()))
