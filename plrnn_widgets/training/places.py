"""A weight is given by its place among the values [0, 1, parameters, readout]; −p is minus that."""

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel
from plrnn_widgets.lanes import lane_rows

Places = NDArray[np.int32]

CONSTANTS = np.array([0.0, 1.0])


def weights_at(places: Places, values: Floats) -> Floats:
    weights = lane_rows(len(places), 1)
    take_from_places(places, values, weights)
    return weights


@kernel(_nrt=False)
def take_from_places(places: Places, values: Floats, weights: Floats) -> None:
    for index in range(len(places)):
        value = values[np.uint32(abs(places[index]))]
        weights[index] = -value if places[index] < 0 else value


@kernel(_nrt=False)
def add_to_places(places: Places, by_weight: Floats, by_value: Floats) -> None:
    """The transpose of `take_from_places`."""
    for index in range(len(places)):
        value = by_weight[index]
        by_value[np.uint32(abs(places[index]))] += -value if places[index] < 0 else value
