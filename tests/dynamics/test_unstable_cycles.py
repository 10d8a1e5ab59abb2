"""Cycles with huge multipliers, against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.conditions import MatrixConditions, WordConditions
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.paths import Leg

MODEL = pw.examples.overlapping_cycles()


def exact(model, word):
    """The cycle's z₁, its P(1), and its state: None if virtual, or the signs that decide it."""
    p = {name: Fraction(float(model[name])) for name in pw.PlanarMap.parameter_names}
    steps = [
        np.array([[p[f"a_{s}"], p["c"], p["h1"]], [p[f"b_{s}"], p["d"], p["h2"]], [0, 0, 1]])
        for s in word.lower()
    ]
    product = np.eye(3, dtype=int).astype(object)
    for step in steps:
        product = step @ product
    (a, c, u), (b, d, v), _ = product
    plus, minus = (1 - a) * (1 - d) - b * c, (1 + a) * (1 + d) - b * c
    z, xs = np.array([((1 - d) * u + c * v) / plus, (b * u + (1 - a) * v) / plus, 1]), []
    for step in steps:
        xs.append(z[0])
        z = step @ z
    real = all((x > 0) == (side == "R") for x, side in zip(xs, word, strict=True))
    return np.array(xs, float), (plus > 0, minus > 0, a * d - b * c < 1) if real else None


@pytest.mark.parametrize(
    ("word", "name", "value"),
    [("RLLLLLLL", "a_l", 14.3), ("RRRRRL", "a_r", -987.6), ("RRL" * 13 + "L", "a_r", -3.3)],
)
def test_the_points_of_a_very_unstable_cycle(word, name, value):
    expected = exact(MODEL.replace({name: value}), word)[0]
    conditions = pw.word_conditions(MODEL, word, {name: value})
    np.testing.assert_allclose(conditions.numerators / conditions.at_plus_one, expected, 1e-10)
    family = Family.of(MODEL, {name: value})
    general = MatrixConditions(family, conditions.patterns, (np.array([0.1, value]),))
    np.testing.assert_allclose(general._orbit[0][1, :, 0], expected, 1e-8)


@pytest.mark.parametrize(
    ("name", "low", "high", "period"),
    [("a_l", -15, 15, 8), ("a_r", -50, 50.5, 8), ("a_l", -10, 10, 10), ("a_r", -1000, 1000, 6)],
)
def test_every_event_of_a_wide_range_is_real(name, low, high, period):
    events = pw.find_bifurcations(MODEL, name, low, high, period)
    assert len(events)
    for event in events:
        word = "".join("R" if on else "L" for on in event.cycle.patterns[:, 0])
        before, after = (exact(MODEL.replace({name: s.value}), word)[1] for s in event.sides)
        assert before != after, event
    if (name, high) == ("a_l", 15):
        assert len(events) == 73


def test_noise_does_not_multiply_the_brackets(monkeypatch):
    generator = np.random.default_rng(0)

    def noise(self):
        assert self.shape[0] < 20_000
        return generator.normal(size=(7, *self.shape))

    monkeypatch.setattr(WordConditions, "_closed_forms", property(noise))
    leg = Leg(Family.of(MODEL, {"a_l": 1}), -1, 1, 1025)
    lows, highs = leg._brackets(np.array([[True], [False]]))
    assert (highs - lows < 1e-11).all()
