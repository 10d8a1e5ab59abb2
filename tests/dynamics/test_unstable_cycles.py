"""Cycles with huge multipliers, against exact rational arithmetic."""

from fractions import Fraction

import numpy as np
import pytest

import plrnn_widgets as pw
from plrnn_widgets.dynamics.closed_forms import WordConditions
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.matrix_conditions import MatrixConditions
from plrnn_widgets.dynamics.paths import Leg
from plrnn_widgets.dynamics.pieces import MANY, Pieces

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
    pieces = Pieces(Family.of(MODEL, {name: value}), conditions.patterns)
    general = pieces.solve(pieces.family.monomials(np.array([0.1, value])))
    np.testing.assert_allclose(general.points[1, :, 0], expected, 1e-8)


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


@pytest.mark.parametrize("size", [1, 3, 6, 7, 12])
def test_the_compiled_conditions_match_numpy(size):
    generator = np.random.default_rng(size)
    shapes = (size, size), (size, 5), (5, size), size, 5
    ends = [
        pw.ShallowPLRNN(*(generator.normal(size=shape) / 2 for shape in shapes)).form
        for _ in range(2)
    ]
    family, patterns = Family.between(*ends, 1000, 1001), generator.random((3, 5)) < 0.5
    values = np.linspace(1000, 1001, 30)
    found = MatrixConditions(Pieces(family, patterns), (values,))
    everywhere = np.ones(30, bool)
    rows = found.functions(everywhere, everywhere)
    for value, points, row in zip(values, found.points, rows, strict=True):
        form = family.form(value)
        (first, second, third), shifts = form.piece(patterns)
        images = np.array([first @ points[0], second @ points[1], third @ points[2]]) + shifts
        np.testing.assert_allclose(images, np.roll(points, -1, axis=0), 1e-8)
        for function, sign in zip(row, (-1, 1), strict=False):
            assert function * np.linalg.det(np.eye(size) + sign * third @ second @ first) > 0
        np.testing.assert_allclose(row[3:], row[0] * form.arguments(points).ravel(), 1e-8)
    signed = np.c_[rows[:, 0], rows[:, 3:] * np.where(patterns.ravel(), 1, -1)]
    failing = [((s * signed[1:] < 0) & (s * signed[:-1] < 0)).sum(axis=1) for s in (1, -1)]
    assert found.unmet().tolist() == np.minimum(np.minimum(*failing), MANY).tolist()


def test_noise_does_not_multiply_the_brackets(monkeypatch):
    generator = np.random.default_rng(0)

    def noise(self):
        assert self.shape[0] < 20_000
        return generator.normal(size=(7, *self.shape))

    monkeypatch.setattr(WordConditions, "_closed_forms", property(noise))
    leg = Leg(Family.of(MODEL, {"a_l": 1}), -1, 1, 1025)
    pieces = Pieces(leg.family, np.array([[True], [False]]))
    lows, highs = leg._brackets(pieces, *leg._survey(pieces))
    assert (highs - lows < 1e-11).all()
