from . import course, echo, examples, training
from .dynamics.basins import find_basins
from .dynamics.bifurcations import find_bifurcations
from .dynamics.curves import bifurcation_curves
from .dynamics.cycle import Cycle
from .dynamics.cycles import find_cycles
from .dynamics.fixed_points import find_fixed_points, slow_points, virtual_fixed_points
from .dynamics.lyapunov import lyapunov_spectrum
from .dynamics.manifolds import saddle_manifolds
from .dynamics.orbit_diagrams import orbit_diagram
from .dynamics.regions import stability_regions
from .dynamics.scyfi import scyfi_trace
from .dynamics.summary import summarize
from .dynamics.words import existence_region, stability_region, word_conditions
from .echo import (
    RepetitionShift,
    SwitchedSystem,
    echo_index,
    echo_index_scan,
    periodic_echo_index,
)
from .io import from_reservoirpy, from_state_dict, load, save
from .models.maps import PlanarMap, SkewTentMap
from .models.networks import PLRNN, AlmostLinearRNN, DendriticPLRNN, ShallowPLRNN
from .models.reservoir import EchoStateNetwork
from .training import loss_and_gradient, train
from .widgets.bifurcation_diagram import BifurcationDiagram
from .widgets.cycle_inspector import CycleInspector
from .widgets.echo_panel import EchoIndexPanel
from .widgets.explorer import explore
from .widgets.live import LiveModel
from .widgets.loss_landscape import LossLandscape
from .widgets.portrait import PhasePortrait
from .widgets.sliders import ParameterSliders
from .widgets.stability_plane import StabilityPlane
from .widgets.training_monitor import TrainingMonitor
