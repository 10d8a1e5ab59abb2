"""What a network does, in one call."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import frozen
from plrnn_widgets.dynamics.attractor import Attractor
from plrnn_widgets.dynamics.attractors import Attractors, find_attractors
from plrnn_widgets.dynamics.cycle import Cycle, Patterns, spell
from plrnn_widgets.dynamics.cycles import Cycles, find_cycles
from plrnn_widgets.dynamics.lyapunov import LyapunovSpectrum, lyapunov_spectrum
from plrnn_widgets.dynamics.scouting import NEUTRAL_GROWTH
from plrnn_widgets.models.base import Model, require_model
from plrnn_widgets.results import Result, counted

if TYPE_CHECKING:
    import pandas as pd

_SPECTRUM_WORK = 1.5e9
_WHOLE_SPECTRUM_UP_TO = 64  # units


@dataclass(frozen=True, eq=False, repr=False)
class Visits:
    """The linear regions that an attractor visits, and its share of time in each, largest first."""

    patterns: Patterns
    shares: np.ndarray

    @property
    def names(self) -> tuple[str, ...]:
        return spell(self.patterns)

    def __len__(self) -> int:
        return len(self.shares)

    def __repr__(self) -> str:
        return f"Visits({counted(len(self), 'region')})"


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Result):
    """`spectra` and `regions` have one entry for each of the `attractors`. Print it for a report.

    A tanh network has no linear regions, and its entries of `regions` are None.
    """

    model: Model
    attractors: Attractors
    cycles: Cycles
    spectra: tuple[LyapunovSpectrum, ...]
    regions: tuple[Visits | None, ...]

    @property
    def unstable_cycles(self) -> tuple[Cycle, ...]:
        """The fixed points and cycles found that are not stable."""
        return tuple(cycle for cycle in self.cycles if not cycle.stable)

    @property
    def complete_up_to(self) -> int:
        """No cycle of this period or less is missing."""
        return self.cycles.complete_up_to

    @property
    def unreached(self) -> tuple[Cycle, ...]:
        """Stable cycles that the search found, but that none of the starts reached."""
        return tuple(cycle for cycle in self.cycles.stable if not self._attracts(cycle))

    def _attracts(self, cycle: Cycle) -> bool:
        return any(each.cycle and each.cycle.key == cycle.key for each in self.attractors)

    def __repr__(self) -> str:
        found = counted(len(self.attractors), "attractor")
        unstable = counted(len(self.unstable_cycles), "unstable cycle")
        return f"Summary({found}, {unstable}, complete up to period {self.complete_up_to})"

    def __str__(self) -> str:
        lines = [repr(self.model), f"From {counted(len(self.attractors.starts), 'start')}:"]
        found = self.attractors
        for name, share, each, spectrum, visits in zip(
            found.names, found.shares, found, self.spectra, self.regions, strict=True
        ):
            facts = [f"{name} ({share:.0%})", f"Lyapunov exponents {_first(spectrum, '{:.3g}')}"]
            facts += [f"visits {_described(visits)}"] if visits else []
            lines.append("  " + "; ".join(facts + ["outside the clamp"] * each.outside_clamp))
        others = {"diverged": found.diverged, "undecided": found.undecided}
        lines += [f"  {name} ({share:.0%})" for name, share in others.items() if share]
        lines.append(self._coverage())
        return "\n".join(lines + [f"  {line}" for line in self._cycle_lines()])

    def _coverage(self) -> str:
        reach = f"complete up to period {self.complete_up_to}"
        return (
            f"Other fixed points and cycles up to period {self.cycles.max_period} "
            f"({reach if self.complete_up_to else 'some may be missing'}):"
        )

    def _cycle_lines(self) -> list[str]:
        lines = [f"{cycle!r}: stable, but reached by no start" for cycle in self.unreached]
        lines += [
            f"{cycle!r}: spectral radius {cycle.spectral_radius:.4g}"
            for cycle in self.unstable_cycles
            if not self._attracts(cycle)
        ]
        return lines[:12] + [f"and {len(lines) - 12:,} more"] * (len(lines) > 12) or ["none"]

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(str(self))}</pre>"

    def to_frame(self) -> "pd.DataFrame":
        """The attractors' table, with each one's dimension and number of regions."""
        import pandas as pd

        return self.attractors.to_frame().assign(
            dimension=pd.Series([spectrum.dimension for spectrum in self.spectra], dtype=float),
            regions=pd.Series([visits and len(visits) for visits in self.regions], dtype="Int64"),
        )


def _first(values: ArrayLike, style: str, most: int = 4) -> str:
    entries = np.asarray(values)
    return ", ".join([*map(style.format, entries[:most]), *["…"] * (len(entries) > most)])


def _described(visits: Visits) -> str:
    count = counted(len(visits), "linear region")
    if not 0 < visits.patterns.shape[1] <= 10:
        return count
    shares = [
        f"{name} {share:.0%}" for name, share in zip(visits.names, visits.shares, strict=True)
    ]
    return f"{count} ({_first(shares, '{}')})"


def summarize(
    model: Model, max_period: int = 10, *, starts: ArrayLike | int | None = None, seed: int = 0
) -> Summary:
    """A network's attractors with their shares, Lyapunov spectra and regions, and its cycles.

    `starts` is as in `find_attractors`, and `max_period` as in `find_cycles`. The spectrum of an
    aperiodic attractor is whole for up to 64 units, and its 16 largest exponents beyond that.

    >>> print(pw.summarize(pw.examples.skew_tent()))
    SkewTentMap(a_l=0.2, a_r=-2, h=1)
    From 512 starts:
      2-cycle RL (100%); Lyapunov exponents -0.458; visits 2 linear regions (L 50%, R 50%)
    Other fixed points and cycles up to period 10 (complete up to period 10):
      Cycle(R, period 1, repeller): spectral radius 2
    """
    attractors = find_attractors(require_model(model), starts, seed=seed)
    known = [each.cycle for each in attractors if each.cycle is not None]
    cycles = find_cycles(model, max_period, seed=seed, known=known)
    work = _SPECTRUM_WORK / max(1, len(attractors) - len(known))
    spectra = tuple(_spectrum(each, work) for each in attractors)
    return Summary(model, attractors, cycles, spectra, tuple(map(_visits, attractors)))


def _spectrum(attractor: Attractor, work: float) -> LyapunovSpectrum:
    model, cycle = attractor.model, attractor.cycle
    if cycle is not None:
        with np.errstate(divide="ignore"):
            exponents = np.log(np.abs(cycle.multipliers)) / cycle.period
        resolved = cycle.period * (exponents[0] - exponents[-1]) < 30
        if resolved or cycle.period == 1 or model.size <= 2:  # else rounding hides the small ones
            return LyapunovSpectrum(frozen(exponents), cycle.period)
    count = model.size if model.size <= _WHOLE_SPECTRUM_UP_TO else 16
    most = 200_000 if cycle is None else 2000
    steps = int(np.clip(work / (count * (model.stepper.cost + count * model.size)), 1000, most))
    spectrum = lyapunov_spectrum(model, attractor.points[0], steps, count=count)
    if attractor.kind != "quasiperiodic":
        return spectrum
    neutral = np.abs(spectrum.exponents) * steps <= NEUTRAL_GROWTH  # the dimension needs the zeros
    return LyapunovSpectrum(frozen(np.where(neutral, 0, spectrum.exponents)), steps)


def _visits(attractor: Attractor) -> Visits | None:
    form = attractor.model.form
    if form.smooth:
        return None
    visited = attractor.cycle.patterns if attractor.cycle else form.arguments(attractor.points) > 0
    patterns, counts = np.unique(visited, axis=0, return_counts=True)
    order = np.argsort(-counts, kind="stable")
    return Visits(frozen(patterns[order]), frozen(counts[order] / counts.sum()))
