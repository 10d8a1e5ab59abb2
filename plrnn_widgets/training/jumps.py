"""Abrupt changes in a loss curve."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import real_array, real_number, whole_number

THRESHOLD = 2.0
WINDOW = 10
_FITTED = 1e-3


class LossJump(NamedTuple):
    """Around `update` the loss is multiplied by `factor`, which is below 1 for a fall."""

    update: int
    factor: float


def loss_jumps(
    losses: ArrayLike, threshold: float = THRESHOLD, window: int = WINDOW
) -> tuple[LossJump, ...]:
    """Where the loss changes by a factor of `threshold` or more within `window` updates.

    A running median over 2 (`window` // 2) + 1 updates first removes the noise of the batches.
    Overlapping windows that pass in one direction are a single jump, placed where the loss changes
    most in one update. Losses below 1/1000 of the curve's starting level count as that much, so the
    last digits of a perfect fit make no jumps.

    >>> pw.training.loss_jumps([1.0] * 50 + [0.25] * 50)
    (LossJump(update=50, factor=0.25),)
    """
    from scipy.ndimage import find_objects, label, median_filter

    if real_number("threshold", threshold) <= 1:
        raise ValueError(f"threshold must be a factor above 1, got {threshold}")
    window, curve = whole_number("window", window), real_array("losses", losses)
    if curve.ndim != 1:
        raise ValueError(f"losses must have one entry for each update, got shape {curve.shape}")
    if (curve < 0).any():
        raise ValueError(f"losses must be at least 0, got {curve.min():g}")
    if len(curve) <= window:
        return ()
    smooth = median_filter(curve, window // 2 * 2 + 1, mode="nearest")
    smooth = np.maximum(smooth, max(_FITTED * smooth[0], np.finfo(float).tiny))
    change = np.log(smooth[window:]) - np.log(smooth[:-window])
    jumps = []
    for sign in (-1, 1):
        for (passing,) in find_objects(label(sign * change >= np.log(threshold))[0]):
            stretch = smooth[passing.start : passing.stop + window]
            update = passing.start + 1 + int((sign * np.diff(stretch)).argmax())
            jumps.append(LossJump(update, float(stretch.max() / stretch.min()) ** sign))
    return tuple(sorted(jumps))
