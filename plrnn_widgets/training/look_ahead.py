"""The test behind the look-ahead step: would a longer step leave a stable fixed point behind?"""

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.models.base import Model

_SETTLING_STEPS = 200
_NEWTON_STEPS = 12


def resting_state(model: Model, start: Floats) -> Floats | None:
    """The stable fixed point that the free orbit from `start` heads for, if there is one.

    Newton's method finishes what the orbit begins, since near a bifurcation it converges slowly.
    """
    z, form = model.orbit(start, _SETTLING_STEPS)[-1], model.form
    for _ in range(_NEWTON_STEPS):
        if not np.isfinite(z).all():
            break
        jacobian, residual = form.jacobian(z), model.step(z) - z
        if np.abs(residual).max() <= 1e-10 * np.abs(z).max():
            return z if np.abs(np.linalg.eigvals(jacobian)).max() < 1 else None
        try:
            z = z + np.linalg.solve(np.eye(len(z)) - jacobian, residual)
        except np.linalg.LinAlgError:
            break
    return None


def leaves_rest(model: Model, ahead: Model, start: Floats) -> bool:
    """Whether `model` comes to rest from `start`, and `ahead` does not from that resting state."""
    rest = resting_state(model, start)
    return rest is not None and resting_state(ahead, rest) is None
