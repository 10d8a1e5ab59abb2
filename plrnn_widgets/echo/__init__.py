"""Input-driven systems: repetition shifts, the echo index, and attractor sequences."""

from plrnn_widgets.echo.assumption import AssumptionCheck, check_assumption
from plrnn_widgets.echo.attractors import AttractorTable, attractor_table
from plrnn_widgets.echo.images import PullbackImages, pullback_images, steps_to_one_basin
from plrnn_widgets.echo.index import EchoIndex, Response, echo_index
from plrnn_widgets.echo.period_map import PeriodicOrbit
from plrnn_widgets.echo.periodic import PeriodicEchoIndex, periodic_echo_index
from plrnn_widgets.echo.scan import EchoScan, echo_index_scan
from plrnn_widgets.echo.shifts import MarkovGraph, RepetitionShift
from plrnn_widgets.echo.systems import SwitchedSystem
from plrnn_widgets.echo.words import runs, spell

__all__ = [
    "AssumptionCheck",
    "AttractorTable",
    "EchoIndex",
    "EchoScan",
    "MarkovGraph",
    "PeriodicEchoIndex",
    "PeriodicOrbit",
    "PullbackImages",
    "RepetitionShift",
    "Response",
    "SwitchedSystem",
    "attractor_table",
    "check_assumption",
    "echo_index",
    "echo_index_scan",
    "periodic_echo_index",
    "pullback_images",
    "runs",
    "spell",
    "steps_to_one_basin",
]
