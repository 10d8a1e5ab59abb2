"""Abrupt changes in a loss curve."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from plrnn_widgets.checks import real_array, real_number, whole_number

THRESHOLD = 2.0
WINDOW = 10
_MEMORY = 5  # windows
_FITTED = 1e-3


class LossJump(NamedTuple):
    """Around `update` the loss is multiplied by `factor`, which is below 1 for a fall."""

    update: int
    factor: float


def loss_jumps(
    losses: ArrayLike, threshold: float = THRESHOLD, window: int = WINDOW
) -> tuple[LossJump, ...]:
    """Where the loss suddenly changes by a factor of `threshold` or more within `window` updates.

    Sudden means by more than over the five windows before, so steady convergence is no jump
    however fast it is, and neither is the fall in the first two. A running median over one
    window first removes the noise of the batches, and with it any spike of half a window or less.
    Losses below 1/1000 of the starting level count as that much. Overlapping windows that pass in
    one direction are a single jump, placed where the loss changes most in one update.

    >>> pw.training.loss_jumps([1.0] * 50 + [0.25] * 50)
    (LossJump(update=50, factor=0.25),)
    """
    from scipy.ndimage import median_filter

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
    logs, now = np.log(smooth), np.arange(2 * window, len(curve) - window)
    change = logs[now + window] - logs[now]
    earlier = logs[now] - logs[np.maximum(0, now - _MEMORY * window)]
    jumps = []
    for sign in (-1, 1):
        passing = now[sign * change >= np.maximum(np.log(threshold), sign * earlier)]
        for starts in filter(len, np.split(passing, np.flatnonzero(np.diff(passing) > window) + 1)):
            stretch = smooth[starts[0] : starts[-1] + window + 1]
            update = int(starts[0] + 1 + (sign * np.diff(stretch)).argmax())
            jumps.append(LossJump(update, float(stretch.max() / stretch.min()) ** sign))
    return tuple(sorted(jumps))
