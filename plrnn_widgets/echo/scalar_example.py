"""Example (9) of the echo paper: two maps with one attractor each, and many in alternation."""

import math

from plrnn_widgets.echo.systems import SwitchedSystem


def wiggle(x: float) -> float:
    """f(x) = x + x² sin(π/x) on [−1, 1], continued with slope 1/2."""
    if abs(x) > 1:
        return (x + math.copysign(1, x)) / 2
    return x + x * x * math.sin(math.pi / x) if abs(x) > 1e-150 else x


def _raise_after(x: float) -> float:
    return wiggle(x) + 1


def _lower_before(x: float) -> float:
    return wiggle(x - 1)


def scalar_example() -> SwitchedSystem:
    """f₀(x) = f(x) + 1 and f₁(x) = f(x − 1), with fixed points 3 and −2 and f₁∘f₀ = f∘f.

    Here f(x) = x + x² sin(π/x) on [−1, 1], continued with slope 1/2.

    >>> pw.periodic_echo_index(pw.examples.scalar_example(), "0^4 1^5").index
    4
    """
    return SwitchedSystem.from_maps(_raise_after, _lower_before, box=(-2, 3))
