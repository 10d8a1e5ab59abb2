"""Colours that mean the same in every widget, from the Okabe-Ito and Tol colour-blind-safe sets."""

from collections.abc import Collection

INK = "var(--jp-content-font-color0)"  # black in a light theme, white in a dark one
PAPER = "var(--jp-layout-color0)"
GREY = "#888888"
DIVERGED = "#888888"
PATH = "#FF5A1F"  # of a descent or an orbit: it stands out from ink and washes in both themes
CLEAR = "#00000000"
WASH = 0.4  # opacity of a raster, so that the theme shows through and marks stand out
PALE = 0.2  # opacity of one on which fine dots or lines lie

PERIODS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#E0D030", "#7A62D0")
LONG_PERIOD = "#999933"
APERIODIC = "#C2406B"
CATEGORIES = (
    *("#EE3377", "#22A7C4", "#B8860B", "#AA4499", "#44AA99"),
    *("#EE8866", "#6677CC", "#66A61E", "#A0674B", "#BBAADD"),
)


def period_colour(period: int | None) -> str:
    """The colour of cycles of this period. None stands for chaos and quasiperiodicity."""
    if period is None:
        return APERIODIC
    return PERIODS[period - 1] if period <= len(PERIODS) else LONG_PERIOD


def category_colour(index: int) -> str:
    """For things that have no period: responses, symbols, training runs."""
    return CATEGORIES[index % len(CATEGORIES)]


def attractor_colour(period: int | None, taken: Collection[str], any_aperiodic: bool) -> str:
    """The colour of the period, or a spare one if a coexisting attractor has it."""
    # The first spare colour is too close to that of aperiodic attractors.
    choices = (period_colour(period), *CATEGORIES[any_aperiodic:])
    return next((colour for colour in choices if colour not in taken), category_colour(len(taken)))


def faded(colour: str, opacity: float = WASH) -> str:
    """The colour #rrggbb with an opacity, as #rrggbbaa."""
    return colour if len(colour) == 9 else f"{colour}{round(255 * opacity):02x}"
