"""The bifurcation paper's printed polynomials, against the one routine for any word."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import plrnn_widgets as pw

NAMES = pw.PlanarMap.parameter_names
MODEL = pw.examples.overlapping_cycles()
VALUES = dict(zip(NAMES, np.random.default_rng(0).uniform(-2, 2, (8, 20_000)), strict=True))


def swapped(p):
    return p | {"a_l": p["a_r"], "a_r": p["a_l"], "b_l": p["b_r"], "b_r": p["b_l"]}


def fixed_point(a_l, a_r, b_l, b_r, c, d, h1, h2):
    """(15), (17) and (33) for O_R: trace, determinant, P(1), P(−1), numerators of z₁ and z₂."""
    return (
        a_r + d,
        a_r * d - b_r * c,
        (1 - d) * (1 - a_r) - b_r * c,
        1 + a_r + d + a_r * d - b_r * c,
        [(1 - d) * h1 + c * h2],
        b_r * h1 + (1 - a_r) * h2,
    )


def two_cycle(a_l, a_r, b_l, b_r, c, d, h1, h2):
    """(36), (37), (39), (42) and (44)."""
    mu = (1 - d) * h1 + c * h2
    mixed = a_l * a_r * d**2 + b_l * b_r * c**2 - a_l * b_r * c * d - a_r * b_l * c * d
    return (
        d**2 + a_l * a_r + b_l * c + b_r * c,
        (a_r * d - b_r * c) * (a_l * d - b_l * c),
        -(a_l * a_r + b_l * c + b_r * c + d**2 - mixed - 1),
        a_l * a_r + b_l * c + b_r * c + d**2 + mixed + 1,
        [mu * (a_l + d + a_l * d - b_l * c + 1), mu * (a_r + d + a_r * d - b_r * c + 1)],
        h2 * (1 + d - a_l * a_r - b_r * c - a_l * a_r * d + a_r * b_l * c)
        + h1 * (b_l + a_r * b_l + b_r * d + a_l * b_r * d - b_l * b_r * c),
    )


def three_cycle(a_l, a_r, b_l, b_r, c, d, h1, h2):
    """(46) to (52) and (56) for RL². P(1) is G, which (52) prints cut short."""
    mu = (1 - d) * h1 + c * h2
    trace = a_l**2 * a_r + d**3 + c * (a_l * b_l + a_l * b_r + a_r * b_l + d * (2 * b_l + b_r))
    determinant = (a_r * d - b_r * c) * (a_l * d - b_l * c) ** 2
    mixed = a_l * a_r * d**2 + b_l * b_r * c**2 - a_l * b_r * c * d - a_r * b_l * c * d
    # fmt: off
    G1 = (a_l**2*d**2 + a_l**2*d + a_l**2 - 2*a_l*b_l*c*d - a_l*b_l*c + a_l*d**2 + a_l*d + a_l
          + b_l**2*c**2 - b_l*c*d + b_l*c + d**2 + d + 1)
    K1 = (a_r + d + a_l*a_r + b_l*c + a_r*d + a_r*d**2 + d**2 + a_l*a_r*d - a_l*b_r*c - b_r*c*d
          + mixed + 1)
    H1 = (a_l + d + a_l*a_r + a_l*d + b_r*c + a_l*d**2 + d**2 + a_l*a_r*d - a_r*b_l*c - b_l*c*d
          + mixed + 1)
    G2 = (h2 + b_l*h1 + d*h2 + d**2*h2 + a_l*b_l*h1 + b_l*c*h2 + b_l*d*h1 - a_l**2*a_r*h2
          + b_r*d**2*h1 - a_r*b_l**2*c*h1 - a_l**2*a_r*d*h2 + a_l*b_r*d**2*h1 + b_l*b_r*c**2*h2
          - a_r*b_l**2*c**2*h2 - a_l**2*a_r*d**2*h2 + a_l**2*b_r*d**2*h1 + b_l**2*b_r*c**2*h1
          + a_l*a_r*b_l*h1 - a_l*b_r*c*h2 - a_r*b_l*c*h2 + a_r*b_l*d*h1 + b_l*b_r*c*h1 - b_r*c*d*h2
          + a_l*a_r*b_l*c*h2 + a_l*a_r*b_l*d*h1 - a_l*b_r*c*d*h2 - b_l*b_r*c*d*h1
          + 2*a_l*a_r*b_l*c*d*h2 - 2*a_l*b_l*b_r*c*d*h1)
    flip = (-b_r*a_l**2*c*d**2 + a_r*a_l**2*d**3 + a_r*a_l**2 + 2*b_r*a_l*b_l*c**2*d
            - 2*a_r*a_l*b_l*c*d**2 + a_l*b_l*c + b_r*a_l*c - b_r*b_l**2*c**3 + a_r*b_l**2*c**2*d
            + 2*b_l*c*d + a_r*b_l*c + b_r*c*d + d**3 + 1)
    # fmt: on
    return trace, determinant, 1 - trace + determinant, flip, [mu * G1, mu * K1, mu * H1], G2


PRINTED = {
    "R": fixed_point,
    "L": lambda **p: fixed_point(**swapped(p)),
    "RL": two_cycle,
    "RLL": three_cycle,
    "LRR": lambda **p: three_cycle(**swapped(p)),  # (57) to (60)
}


def printed_regions(word, values):
    """(16), (38), (50), (57), and (20), (41), (53), (58)."""
    trace, determinant, at_one, _, numerators, _ = PRINTED[word](**values)
    exists = True
    for letter, numerator in zip(word, numerators, strict=True):
        exists = exists & (numerator / at_one > 0 if letter == "R" else numerator / at_one < 0)
    return exists, exists & (abs(determinant) < 1) & (abs(trace) < 1 + determinant)


@pytest.mark.parametrize("word", PRINTED)
def test_conditions_are_the_printed_polynomials(word):
    ours = pw.word_conditions(MODEL, word, **VALUES)
    *printed, z2_numerator = PRINTED[word](**VALUES)
    found = ours.trace, ours.determinant, ours.at_plus_one, ours.at_minus_one, ours.numerators.T
    for value, expected in zip(found, printed, strict=True):
        assert_allclose(value, expected, atol=1e-10)
    assert_allclose(ours.points[:, 0, 1] * ours.at_plus_one, z2_numerator, atol=1e-6)
    assert_allclose(ours.multipliers.prod(axis=-1), ours.determinant, atol=1e-9)
    exists, stable = printed_regions(word, VALUES)
    assert stable.sum() > 10
    assert_array_equal(pw.existence_region(MODEL, word, **VALUES), exists)
    assert_array_equal(pw.stability_region(MODEL, word, VALUES), stable)


def test_stability_regions_agree_with_the_printed_ones():
    generator, met = np.random.default_rng(1), dict.fromkeys(PRINTED, 0)
    for _ in range(60):
        model = pw.PlanarMap(*generator.uniform(-1, 1, 8))
        x, y = generator.choice(NAMES, 2, replace=False).tolist()
        regions = pw.stability_regions(model, (x, -3.1, 3), (y, -4.1, 4), 3, resolution=(70, 40))
        values = {**model.parameters, x: regions.x, y: regions.y[:, None]}
        for word in PRINTED:
            expected = np.broadcast_to(printed_regions(word, values)[1], (40, 70))
            assert_array_equal(regions.stable(word), expected)
            met[word] += expected.sum()
    assert min(met.values()) > 50


@pytest.mark.parametrize("word", PRINTED)
def test_curves_are_zeros_of_the_printed_polynomials(word):
    kinds = set()
    for h1 in (0.7, -0.7):
        model = pw.examples.two_and_three_cycle().replace(h1=h1)
        for curve in pw.bifurcation_curves(model, ("a_l", -4, 3), ("a_r", -4, 3), words=word):
            values = {**model.parameters, "a_l": curve.x, "a_r": curve.y}
            _, determinant, at_one, at_minus_one, numerators, _ = PRINTED[word](**values)
            zeros = {"DTB": [at_one], "DFB": [at_minus_one], "CB": [determinant - 1]}
            assert min(abs(zero).max() for zero in zeros.get(curve.kind, numerators)) < 1e-9
            kinds.add(curve.kind)
    assert {"DTB", "DFB"} <= kinds


def test_a_stable_three_cycle_needs_no_complement():
    model = pw.PlanarMap(a_l=1.5, a_r=-7, b_l=-0.2, b_r=10, c=1, d=0, h1=1, h2=0)
    basic = pw.word_conditions(model, "RL^2")
    assert basic.stable
    assert_allclose(basic.points[:, 0], [19.56, -134.8, -5.6], atol=0.05)
    assert_allclose(basic.multipliers, [0.831, -0.481], atol=1e-3)
    assert not pw.existence_region(model, "R²L")


def test_long_words_match_the_complete_search():
    model = pw.examples.lozi()
    for cycle in pw.find_cycles(model, 11, "complete"):
        conditions = pw.word_conditions(model, cycle.name)
        assert conditions.exists
        assert_allclose(conditions.numerators / conditions.at_plus_one, cycle.points[:, 0])
        assert_allclose(conditions.multipliers[0], cycle.multipliers[0])


def test_regions_of_one_itinerary_for_any_model(random_relu_model):
    for seed in range(4):
        model = random_relu_model(seed)
        for cycle in pw.find_cycles(model, 2, budget=0.01):
            assert pw.existence_region(model, cycle.patterns)
            assert pw.stability_region(model, cycle.itinerary) == cycle.stable


def test_conditions_have_a_table():
    frame = pw.word_conditions(pw.examples.skew_tent(), "RL", a_r=[-6, -2]).to_frame()
    assert frame[["a_r", "stable"]].to_numpy().tolist() == [[-6, False], [-2, True]]


@pytest.mark.parametrize(
    ("model", "word", "values", "message"),
    [
        (MODEL, "RLRL", {}, "least period, such as 'RL'"),
        (MODEL, "RX", {}, "expected an itinerary"),
        (MODEL, "", {}, "itinerary"),
        (MODEL, "R", {"e": 1}, "a_l, a_r"),
        (MODEL, "R", {"c": [np.nan]}, "finite"),
        (MODEL, "R", {"c": [1, 2], "d": [1, 2, 3]}, "broadcast"),
        (pw.examples.long_cycle(), "10", {}, "one border"),
        (pw.examples.echo_network(), "R", {}, "piecewise-linear"),
    ],
)
def test_bad_input(model, word, values, message):
    with pytest.raises(ValueError, match=message):
        pw.word_conditions(model, word, values)
