"""The test behind the look-ahead step: does a model come to rest?"""

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.dynamics.solving import polish_cycle
from plrnn_widgets.models.base import Model

_SETTLING_STEPS = 200


def comes_to_rest(model: Model, start: Floats) -> bool:
    """Whether the free orbit from `start` heads for a stable fixed point.

    Newton's method finishes what the orbit begins, since near a bifurcation it converges slowly.
    """
    before, end = model.orbit(start, _SETTLING_STEPS)[-2:]
    if not np.isfinite(end).all():
        return False
    if np.abs(end - before).max() <= 1e-9 * np.abs(end).max():
        return True
    point = polish_cycle(model, [end])
    return point is not None and point.stable
