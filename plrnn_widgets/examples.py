"""The papers' systems and a few small data sets, by telling names."""

from typing import TYPE_CHECKING

import lazy_loader

from plrnn_widgets.checks import whole_number
from plrnn_widgets.models.maps import PlanarMap, SkewTentMap
from plrnn_widgets.models.networks import PLRNN
from plrnn_widgets.models.reservoir import EchoStateNetwork

if TYPE_CHECKING:
    from plrnn_widgets.echo import RepetitionShift, SwitchedSystem


def skew_tent(a_r: float = -2.0) -> SkewTentMap:
    """Fig. S6: the fixed point is stable for |a_r| < 1, and the 2-cycle for −5 < a_r < −1."""
    return SkewTentMap(a_l=0.2, a_r=a_r, h=1)


def overlapping_cycles() -> PlanarMap:
    """The point of Fig. 1A of the bifurcation paper where a 2-cycle and a 3-cycle are stable."""
    return PlanarMap(a_l=0.22, a_r=-2.9, b_l=-0.4, b_r=0.5, c=0.8, d=0.2, h1=0.214, h2=0)


def fixed_point_and_three_cycle(a_l: float = -0.44) -> PlanarMap:
    """Point P₁ of Figs. S3 and S4. `a_l=0.06` gives P₃ and `a_l=0.26` gives P₄ (Fig. S5)."""
    return PlanarMap(a_l=a_l, a_r=-1.8, b_l=-0.6, b_r=-1.54, c=0.9, d=0.3, h1=0.5, h2=0)


def two_and_three_cycle() -> PlanarMap:
    """Point P₂ of Figs. S3 and S4, where the cycles RL and RL² are both stable."""
    return fixed_point_and_three_cycle().replace(a_l=-0.35, a_r=-2.2, h1=0.7)


def lozi() -> PlanarMap:
    """The Lozi map x' = 1 − 1.7 |x| + y, y' = 0.5 x, which has a chaotic attractor."""
    return PlanarMap(a_l=1.7, a_r=-1.7, b_l=0.5, b_r=0.5, c=1, d=0, h1=1, h2=0)


def long_cycle(period: int = 16) -> PLRNN:
    """A two-unit PLRNN with a stable cycle of period 16, 27, 65 or 83.

    The values are those with which the authors of SCYFI test it.
    """
    weights = {
        16: (0.8377689, -0.64375, 0.52505308),
        27: (0.9777689, -0.14375, 0.52505308),
        65: (0.9777689, -0.14375, 1.32505308),
        83: (0.9777689, -0.14375, 0.67505308),
    }
    if whole_number("period", period) not in weights:
        raise ValueError(f"period must be one of {list(weights)}, got {period}")
    a, w12, w21 = weights[period]
    return PLRNN(A=[a, 0.96461297], W=[[0, w12], [w21, 0]], h=[0.37298253, -0.97931491])


def echo_network(leak: float = 0.25) -> EchoStateNetwork:
    """The two-unit network (13), (14) of the echo paper."""
    return EchoStateNetwork(W=[[0.5, 0], [0, 1.75]], W_in=[[1, 0], [0, 1]], leak=leak)


def echo_system(leak: float = 0.25) -> "SwitchedSystem":
    """That network under the inputs (15): symbol 0 leaves two attractors, symbol 1 leaves one."""
    from plrnn_widgets.echo import SwitchedSystem

    return SwitchedSystem(echo_network(leak), [[0.25, 0.05], [-0.25, -0.5]])


def echo_shift(min_zeros: int = 10, max_ones: int = 17) -> "RepetitionShift":
    """The inputs of Fig. 5 of the echo paper: up to 40 zeros, then at least a single one."""
    from plrnn_widgets.echo import RepetitionShift

    return RepetitionShift([min_zeros, 1], [40, max_ones], [0.9, 0.95])


__getattr__, _, _elsewhere = lazy_loader.attach(
    "plrnn_widgets",
    submod_attrs={
        "echo.scalar_example": ["scalar_example"],
        "training.datasets": ["cycle_data", "lorenz_data", "spiking_neuron_data"],
    },
)


def __dir__() -> list[str]:
    return [*globals(), *_elsewhere]
