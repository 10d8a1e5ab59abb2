"""The echo index over a plane of two parameters of the input or the system: Fig. 5."""

import dataclasses
import functools
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, Integers, frozen, interval, raster_size, whole_number
from plrnn_widgets.echo.drive import Drive, step_cost
from plrnn_widgets.echo.ensemble import Verdict, follow, looks
from plrnn_widgets.echo.index import CUTOFF, read_cutoff
from plrnn_widgets.echo.shifts import RepetitionShift, check_limits, sample_many
from plrnn_widgets.echo.starts import place_starts
from plrnn_widgets.echo.systems import INPUT_PARAMETERS, SwitchedSystem, require_system
from plrnn_widgets.echo.words import MAX_STEPS
from plrnn_widgets.models.addresses import Addressable, Axis, read_plane
from plrnn_widgets.parallel import slices, spread
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd

MAX_CELLS = 512 * 512
_SYMBOLS_PER_BATCH = 4_000_000
_WEIGHTS_PER_BATCH = 400_000
_FEWEST_CELLS = 8  # in a batch, so that merged orbits still fill the lanes


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class EchoScan(Result):
    """Rasters indexed [y, x]. `index` is 0 where the responses have not `settled`.

    In a scan of one symbol's minimum against its maximum, cells where they cross are not
    `possible`, and have no clusters.
    """

    x_address: str
    y_address: str
    x: Floats
    y: Floats
    index: Integers
    clusters: Integers
    possible: NDArray[np.bool_]
    verdicts: NDArray[np.int8]
    steps: int

    @property
    def settled(self) -> NDArray[np.bool_]:
        return self.index > 0

    def reason(self, row: int, column: int) -> str:
        """Why a cell has, or lacks, an index."""
        if not self.possible[row, column]:
            return "the minimum exceeds the maximum"
        return Verdict(self.verdicts[row, column]).reason

    def __repr__(self) -> str:
        plane = f"{self.x_address} × {self.y_address}, {len(self.x)} × {len(self.y)} cells"
        return f"EchoScan({plane}, up to step {self.steps:,})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        x, y = np.meshgrid(self.x, self.y)
        rasters: dict[str, Any] = {self.x_address: x, self.y_address: y, "index": self.index}
        rasters |= {"settled": self.settled, "clusters": self.clusters}
        return pd.DataFrame({name: raster[self.possible] for name, raster in rasters.items()})


@dataclasses.dataclass(frozen=True)
class Experiment(Addressable):
    """A system and the shift that drives it, under one set of addresses."""

    system: SwitchedSystem
    shift: RepetitionShift

    def __post_init__(self) -> None:
        if not isinstance(self.shift, RepetitionShift):
            raise ValueError(f"expected a pw.RepetitionShift, got {type(self.shift).__name__}")
        if self.shift.n_symbols != self.system.n_symbols:
            raise ValueError(
                f"the shift must have the system's {self.system.n_symbols} symbols, "
                f"got {self.shift.n_symbols}"
            )

    @property
    def parameters(self) -> dict[str, Any]:
        return {**self.shift.parameters, **self.system.parameters}

    def _rebuilt(self, changed: dict[str, Any]) -> "Experiment":
        limits = {name: changed.pop(name) for name in self.shift.parameters if name in changed}
        system = self.system.replace(changed) if changed else self.system
        return Experiment(system, self.shift.replace(limits))


class _Batch(NamedTuple):
    """Cells that are stepped side by side."""

    settings: dict[str, Floats]  # of the model
    limits: list[Floats]
    values: Floats


def echo_index_scan(
    system: SwitchedSystem,
    shift: RepetitionShift,
    x: Any,
    y: Any,
    steps: int = 2000,
    starts: Any = 50,
    box: Any = None,
    *,
    resolution: Any = 40,
    cutoff: float = CUTOFF,
    seed: int = 0,
    executor: Executor | None = None,
) -> EchoScan:
    """`echo_index` of `shift.sample(steps, seed)` for each pair of values of two parameters.

    An axis is (address, values) or (address, low, high), which gives `resolution` cells, or whole
    numbers for repeats. It may name anything of the shift or the system. All cells use the same
    random numbers, so that neighbours differ by their parameters and not by luck.

    >>> scan = pw.echo_index_scan(
    ...     pw.examples.echo_system(), pw.RepetitionShift([1, 1], [40, 40], [0, 1]),
    ...     x=("min_repeats[0]", [5, 10, 20]), y=("max_repeats[1]", [10, 16, 22]))
    >>> scan.index.tolist()
    [[2, 2, 2], [1, 2, 2], [1, 1, 2]]
    """
    experiment = Experiment(require_system(system, box), shift)
    steps = whole_number("steps", steps, 1, MAX_STEPS)
    axes = read_axes(experiment, x, y, raster_size(resolution))
    shape = len(axes[1].values), len(axes[0].values)
    whole_number("the number of cells", shape[0] * shape[1], 1, MAX_CELLS)
    grids = np.meshgrid(axes[0].values, axes[1].values)
    settings = {axis.address: grid.ravel() for axis, grid in zip(axes, grids, strict=True)}
    possible, batches = _batches(experiment, settings, _batch_size(experiment, steps, starts))
    work = functools.partial(
        _run, experiment.system, shift.successors, steps, starts, read_cutoff(cutoff), seed
    )
    answers = spread(work, [batch for _, batch in batches], "Scanning", executor)
    rasters = np.zeros((3, *shape), np.intp)
    rasters.reshape(3, -1)[:, np.concatenate([cells for cells, _ in batches])] = np.hstack(answers)
    index, clusters, verdicts = frozen(rasters)
    return EchoScan(
        x_address=axes[0].address,
        y_address=axes[1].address,
        x=frozen(axes[0].values),
        y=frozen(axes[1].values),
        index=index,
        clusters=clusters,
        possible=frozen(possible.reshape(shape)),
        verdicts=frozen(verdicts.astype(np.int8)),
        steps=steps,
    )


def read_axes(experiment: Experiment, x: Any, y: Any, size: tuple[int, int]) -> list[Axis]:
    """Like `read_plane`, but a range of repeats gives whole numbers."""
    axes = list(read_plane(x, y, experiment, size))
    for k, (given, (address, _)) in enumerate(zip((x, y), axes, strict=True)):
        if len(given) == 3 and "_repeats" in address:
            low, high = interval(f"the range of {address}", given[1:])
            stride = max(1, np.ceil((np.floor(high) - low + 1) / size[k]))
            axes[k] = Axis(address, np.arange(np.ceil(low), np.floor(high) + 1, stride))
            if not len(axes[k].values):
                raise ValueError(f"expected a whole number of {address} in ({low:g}, {high:g})")
    return axes


def _batch_size(experiment: Experiment, steps: int, starts: Any) -> int:
    cost = step_cost(experiment.system.model)
    count = len(starts) if np.ndim(starts) else whole_number("starts", starts)
    affordable = max(_FEWEST_CELLS, _WEIGHTS_PER_BATCH // (cost * max(count, 1)))
    return max(1, min(_SYMBOLS_PER_BATCH // steps, affordable))


def _batches(
    experiment: Experiment, settings: dict[str, Floats], size: int
) -> tuple[NDArray[np.bool_], list[tuple[Integers, _Batch]]]:
    """Which cells are possible, and these cells in batches."""
    system, count = experiment.system, len(next(iter(settings.values())))
    by_cell = {
        name: np.repeat(np.array([value], dtype=np.float64), count, axis=0)
        for name, value in experiment.parameters.items()
        if name in (*experiment.shift.parameters, *INPUT_PARAMETERS)
    }
    of_model = {}
    for address, values in settings.items():
        name, entry = experiment.locate(address)
        if name in by_cell:
            np.moveaxis(by_cell[name], 0, -1)[entry] = values
        else:
            for extreme in values.min(), values.max():  # the model refuses what it cannot be
                system.replace({address: extreme})
            of_model[address] = values
    limits = [by_cell[name] for name in experiment.shift.parameters]
    possible = np.asarray((limits[0] <= limits[1]).all(axis=1))
    one_symbols_limits = len({address.replace("max_", "min_") for address in settings}) == 1
    if not (one_symbols_limits and possible.any()):
        possible[:] = True  # so that crossed limits are an error
    check_limits(*(limit[possible] for limit in limits))
    inputs = np.zeros((count, system.n_symbols, 0))
    if not system.functions:
        inputs = by_cell["amplitude"][:, None, None] * by_cell["input_values"]
    chosen, batches = np.flatnonzero(possible), []
    for cells in np.array_split(chosen, len(slices(len(chosen), size))):
        own = {address: values[cells] for address, values in of_model.items()}
        batches.append((cells, _Batch(own, [limit[cells] for limit in limits], inputs[cells])))
    return possible, batches


def _run(
    system: SwitchedSystem,
    successors: Floats,
    steps: int,
    starts: Any,
    cutoff: float,
    seed: int,
    batch: _Batch,
) -> Integers:
    """The index, the clusters and the verdict of each cell of a batch."""
    symbols = sample_many(batch.limits, successors, steps, seed)
    drive = Drive.of_system(system, symbols, batch.values, batch.settings)
    ensemble = follow(drive, place_starts(drive, starts, system.box, seed), looks(steps))
    verdicts = ensemble.verdicts()
    index = np.where(verdicts == Verdict.SETTLED, ensemble.count(), 0)
    return np.array([index, ensemble.clusters(cutoff), verdicts])
