"""Loading other people's networks, and saving models and training runs."""

from plrnn_widgets.io.dialects import from_state_dict
from plrnn_widgets.io.loading import load
from plrnn_widgets.io.reservoirs import from_reservoirpy
from plrnn_widgets.io.saving import save

__all__ = ["from_reservoirpy", "from_state_dict", "load", "save"]
