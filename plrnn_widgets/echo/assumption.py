"""A numerical check of Assumption 2.1 of the echo paper."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.echo.attractors import STARTS, AttractorTable, attractor_table
from plrnn_widgets.echo.drive import Drive
from plrnn_widgets.echo.periodic import map_and_starts
from plrnn_widgets.echo.systems import SwitchedSystem, require_system
from plrnn_widgets.results import Result

if TYPE_CHECKING:
    import pandas as pd

_SAMPLES = 32


class Condition(NamedTuple):
    holds: bool
    evidence: str


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class AssumptionCheck(Result):
    """`conditions` maps "i" to "iv" to a verdict and its evidence. Samples cannot prove one."""

    conditions: dict[str, Condition]
    table: AttractorTable

    @property
    def failed(self) -> list[str]:
        return [name for name, condition in self.conditions.items() if not condition.holds]

    @property
    def holds(self) -> bool:
        return not self.failed

    def __bool__(self) -> bool:
        return self.holds

    def __repr__(self) -> str:
        failed = ", ".join(f"({name})" for name in self.failed)
        return f"AssumptionCheck({f'fails {failed}' if failed else 'holds on the samples'})"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.conditions.values(), index=list(self.conditions))


def check_assumption(
    system: SwitchedSystem, starts: Any = STARTS, box: Any = None, *, seed: int = 0
) -> AssumptionCheck:
    """Test the four conditions under which Theorems 2.3 and 2.4 hold.

    (i) Each map is continuously differentiable, and invertible near almost every point. (ii) It
    has hyperbolic stable fixed points, (iii) whose basins hold almost every start. (iv) No such
    point lies on a basin boundary of another map.

    >>> pw.echo.check_assumption(pw.examples.echo_system())
    AssumptionCheck(holds on the samples)
    >>> pw.echo.check_assumption(pw.examples.scalar_example())
    AssumptionCheck(fails (i))
    """
    system = require_system(system, box)
    table = attractor_table(system, starts, seed=seed)
    faults = [fault for i in range(system.n_symbols) if (fault := _roughness(system, i, seed))]
    stranded = [
        f"attractor {j} of map {i} is inside no basin of map {k}"
        for i, entries in enumerate(table.entries)
        for j, k in np.argwhere(entries < 0)
    ]
    shares = ", ".join(f"{share:.0%}" for share in table.shares)
    conditions = {
        "i": Condition(not faults, next(iter(faults), "no kink and no flat direction found")),
        "ii": Condition(all(table.counts), f"stable fixed points: {table.counts}"),
        "iii": Condition(bool((table.shares == 1).all()), f"starts that reach one: {shares}"),
        "iv": Condition(not stranded, next(iter(stranded), "each is inside a basin of every map")),
    }
    return AssumptionCheck(conditions, table)


def _roughness(system: SwitchedSystem, symbol: int, seed: int) -> str:
    """How a map fails condition (i), or nothing."""
    drive = Drive.of_system(system, np.array([symbol], np.int32))
    period_map, points = map_and_starts(drive, _SAMPLES, system.box, seed, 1)
    if system.model is not None and not system.model.piecewise_linear:
        # A tanh network is analytic, so it is singular everywhere or almost nowhere.
        singular = _singular(system.model.jacobian(np.zeros(system.size)), 1e-14) and all(
            _singular(system.model.jacobian(z, system.inputs[symbol]), 1e-14) for z in points[:4]
        )
    else:
        ends = [(points.min(axis=0), points.max(axis=0)), *points.reshape(-1, 2, drive.size)]
        if any(_has_kink(drive, a, b, period_map.scale) for a, b in ends):
            return f"the slope of map {symbol} jumps"
        singular = any(_singular(period_map.linearise(drive, z)[1], 1e-9) for z in points)
    return f"map {symbol} flattens some direction" if singular else ""


def _singular(jacobian: Floats, tolerance: float) -> bool:
    return not np.isfinite(jacobian).all() or np.linalg.svd(jacobian)[1][-1] < tolerance


def _has_kink(drive: Drive, a: Floats, b: Floats, scale: Floats) -> bool:
    """Zoom in on the sharpest bend between two points. A smooth one straightens; a kink stays."""
    for _ in range(4):
        line = np.linspace(a, b, 129)
        with np.errstate(all="ignore"):
            slopes = np.diff(drive.image(line) / scale, axis=0)
            slopes /= np.linalg.norm((line[1] - line[0]) / scale)
            bends = np.linalg.norm(slopes[2:] - slopes[:-2], axis=1)
        sharpest = int(bends.argmax())
        a, b = line[sharpest], line[sharpest + 3]
    return not bends.max() < 1e-3
