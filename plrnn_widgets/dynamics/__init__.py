"""Autonomous dynamics: cycles, basins, stability regions, bifurcations and exponents."""
