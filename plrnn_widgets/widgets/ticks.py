"""Where an axis has its ticks, and how they are written."""

from typing import Any

import numpy as np


def round_ticks(low: float, high: float, count: int, logarithmic: bool) -> Any:
    """About `count` round values in a range. bqplot's own are too many, or not round."""
    if logarithmic:
        powers = np.arange(np.ceil(np.log10(low)), np.floor(np.log10(high)) + 1)
        if len(powers) > 1:
            return 10 ** powers[:: -(-len(powers) // (count + 1))]
    rough = (high - low) / (count + 1)
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= rough * 0.999][0]
    ticks = step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0
    return ticks if len(ticks) > 1 or count > 8 else round_ticks(low, high, count + 1, False)


def tick_format(ticks: Any) -> str:
    """Powers of ten for round numbers that are very large or small, otherwise every digit."""
    sizes = np.abs(ticks[ticks != 0])
    round_ = all(float(f"{size:.2g}") == float(f"{size:.13g}") for size in sizes)
    return "~e" if round_ and ((sizes < 1e-3) | (sizes >= 1e5)).any() else ".13~g"


def tick_width(ticks: Any) -> int:
    """About how many pixels the widest of these numbers takes."""
    powers = tick_format(ticks) == "~e"
    texts = (
        np.format_float_scientific(tick, 1, trim="-", exp_digits=1) if powers else f"{tick:.13g}"
        for tick in ticks
    )
    return max((sum(4 if sign in ".-" else 8 for sign in text) for text in texts), default=0)
