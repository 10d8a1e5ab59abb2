"""Training by backpropagation through time, and what bifurcations do to it."""

from plrnn_widgets.training.events import TrainingEvents, checkpoint_bifurcations
from plrnn_widgets.training.forcing import forcing_bound
from plrnn_widgets.training.gradient import loss_and_gradient
from plrnn_widgets.training.jumps import LossJump, loss_jumps
from plrnn_widgets.training.landscape import Landscape, loss_landscape
from plrnn_widgets.training.run import TrainingRun
from plrnn_widgets.training.sensitivity import Sensitivity, cycle_sensitivity, orbit_sensitivity
from plrnn_widgets.training.trainer import Trainer, train

__all__ = [
    "Landscape",
    "LossJump",
    "Sensitivity",
    "Trainer",
    "TrainingEvents",
    "TrainingRun",
    "checkpoint_bifurcations",
    "cycle_sensitivity",
    "forcing_bound",
    "loss_and_gradient",
    "loss_jumps",
    "loss_landscape",
    "orbit_sensitivity",
    "train",
]
