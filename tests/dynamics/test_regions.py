import pickle
from concurrent.futures import Executor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import plrnn_widgets as pw
from plrnn_widgets.dynamics import contours, one_border
from plrnn_widgets.dynamics.families import Family
from plrnn_widgets.dynamics.normal_form import tiled_normal_forms
from plrnn_widgets.dynamics.words import every_word, patterns_of

PLANE = ("a_l", -2, 2), ("a_r", -6, 2)


class Pickling(Executor):
    """Does the work at once, after the round trip that a cluster would make."""

    def map(self, work, blocks):
        for block in blocks:
            yield pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(work))(block)))


def lively_network(seed):
    generator = np.random.default_rng(seed)
    return pw.PLRNN(generator.uniform(-0.5, 0.5, 3), generator.normal(size=(3, 3)), [1, 0.3, -0.4])


def searched(model, regions, max_period):
    """The stable cycles at each pixel, by a complete search."""
    (across, xs), (up, ys) = regions.axes
    for y in ys:
        for x in xs:
            cycles = pw.find_cycles(model.replace({across: x, up: y}), max_period, "complete")
            yield (x, y), {cycle.name for cycle in cycles.stable}


def test_words_are_counted_by_the_necklace_formula():
    assert np.bincount([k for k, _ in every_word(10)])[1:].tolist() == [
        2,
        1,
        2,
        3,
        6,
        9,
        18,
        30,
        56,
        99,
    ]


def test_the_scan_equals_the_closed_form_of_every_word():
    model = pw.examples.two_and_three_cycle()
    regions, total = pw.stability_regions(model, *PLANE, resolution=(150, 90)), 0
    for key in every_word(8):
        expected = pw.stability_region(
            model, patterns_of(key), a_l=regions.x, a_r=regions.y[:, None]
        )
        assert_array_equal(regions.stable(patterns_of(key)), expected)
        total = total + expected
    assert_array_equal(regions.count, total)
    assert total.max() > 2
    assert_array_equal(regions.stable(3), regions.stable("RL²") | regions.stable("LRR"))
    assert regions.complete_up_to == 8


@pytest.mark.parametrize("seed", range(8))
def test_the_sieve_changes_no_pixel(seed, monkeypatch):
    generator = np.random.default_rng(seed)
    model = pw.PlanarMap(*generator.uniform(-1, 1, 8)).replace(a_r=-2)
    x, y = (
        generator.choice(model.parameter_names[1:], 2, replace=False) if seed % 2 else ("a_r", "c")
    )
    plane = (x, np.linspace(-3, 3, 181)), (y, generator.choice([-1, 1]) * np.linspace(-2, 1, 163))
    sieved = pw.stability_regions(model, *plane, 9)
    monkeypatch.setattr(one_border, "rule_out", lambda *_: None)
    plain = pw.stability_regions(model, *plane, 9)
    assert sieved.names == plain.names != ()
    for key, runs in plain.runs.items():
        assert_array_equal(sieved.runs[key], runs)


def test_the_sieve_rules_most_words_out():
    model, x, y = pw.examples.overlapping_cycles(), np.arange(64) / 256, np.arange(64) / 100 - 3
    maps = tiled_normal_forms(Family.of(model, {"a_l": x, "a_r": y}), x, y)
    excluded = np.zeros((len(every_word(8)), len(maps)), bool)
    one_border.rule_out(maps, one_border._rotations(8), excluded)
    assert 0.9 < excluded.mean() < 1


def test_the_overlap_of_figure_1a():
    axes = ("a_l", 0, 0.5), ("a_r", -3.5, -2.3)
    regions = pw.stability_regions(pw.examples.overlapping_cycles(), *axes, 3)
    rows, columns = np.nonzero(regions.stable("RL") & regions.stable("RLL"))
    x, y = regions.x[columns], regions.y[rows]
    assert x.min() < 0.22 < x.max() < 0.34
    assert -3.3 < y.min() < -2.9 < y.max()
    assert regions.to_frame().name.tolist() == ["RL", "RLL"]


def test_a_multiplier_of_exactly_one_is_not_stable():
    axes = ("a_l", [0.2]), ("a_r", [-5, -4.9, -1, 0, 1])
    assert pw.stability_regions(pw.examples.skew_tent(), *axes).count.ravel().tolist() == [
        0,
        1,
        0,
        1,
        0,
    ]


@pytest.mark.parametrize("size", [1, 2])
def test_any_model_with_one_border_is_scanned(size):
    generator = np.random.default_rng(size)
    shapes = (size, size), (size, 1), (1, size), size, 1
    model = pw.ShallowPLRNN(*(generator.uniform(-0.8, 0.8, shape) for shape in shapes))
    regions = pw.stability_regions(model, ("W1[0,0]", -9, 9), ("W2[0,0]", -2, 2), 4, 12)
    assert regions.complete
    assert len(regions.periods) > 1
    for point, names in searched(model, regions, 4):
        assert set(regions.at(*point)) == names


@pytest.mark.parametrize("seed", range(3))
def test_traced_regions_agree_with_a_complete_search(seed):
    model = lively_network(seed)
    regions = pw.stability_regions(model, ("W[0,0]", -4, 1), ("W[1,0]", -2, 2), 3, 14, budget=0.15)
    assert regions.complete_up_to == 0
    assert len(regions.names) > 2
    for point, names in searched(model, regions, 3):
        assert set(regions.at(*point)) == names


def test_traced_regions_of_every_class_are_exact(random_relu_model):
    model = random_relu_model(1)
    x, y = model.addresses()[:: len(model.addresses()) // 2][:2]
    regions = pw.stability_regions(model, (x, -2, 2), (y, -2, 2), 2, 24, budget=0.03)
    for key, name in zip(regions.runs, regions.names, strict=True):
        values = {x: regions.x, y: regions.y[:, None]}
        assert not (
            regions.stable(name) & ~pw.stability_region(model, patterns_of(key), values)
        ).any()
    assert regions.names


def test_tracing_in_strides_finds_the_regions_of_the_scan():
    model = pw.examples.overlapping_cycles()
    A, W1, W2, h1, _ = model.form[:5]
    # A third unit that stays at zero hides the one border from the scan.
    padded = pw.ShallowPLRNN(np.pad(A, (0, 1)), np.vstack([W1, 0]), np.c_[W2, 0], [*h1, 0], [0])
    flat = pw.ShallowPLRNN(A, W1, W2, h1, [0])
    plane = ("A[0,0]", -1, 1), ("W1[0,0]", -5, 1)
    traced = pw.stability_regions(padded, *plane, 4, 256, budget=0.05)
    assert_array_equal(traced.count, pw.stability_regions(flat, *plane, 4, 256).count)


def test_long_cycles_come_from_the_search():
    model = pw.examples.long_cycle(16)
    plane = ("W[0,1]", -0.65, -0.64), ("W[1,0]", 0.52, 0.53)
    regions = pw.stability_regions(model, *plane, 16, 20, budget=0.05)
    assert regions.stable(16)[12, 10]


def test_zero_bias_is_judged_by_the_map_itself():
    """The origin attracts if no side expands and a round through both sides contracts."""
    regions = pw.stability_regions(pw.SkewTentMap(0, 0, 0), ("a_l", -2, 2), ("a_r", -2.1, 2), 4, 20)
    a_l, a_r = regions.x, regions.y[:, None]
    assert_array_equal(regions.stable(), (a_l < 1) & (a_r < 1) & (a_l * a_r < 1))
    network = pw.PLRNN([0, 0.1], np.zeros((2, 2)), [0, 0])
    regions = pw.stability_regions(network, ("A[0]", -2, 2), ("W[0,0]", -2.1, 2), 2, 20, budget=0.1)
    a_l, a_r = regions.x, regions.x + regions.y[:, None]
    assert_array_equal(regions.stable(), (a_l < 1) & (a_r < 1) & (a_l * a_r < 1))


def test_zero_bias_in_the_plane_agrees_with_the_cycle_search():
    model = pw.examples.two_and_three_cycle().replace(h1=0)
    regions = pw.stability_regions(model, *PLANE, 1, 9)
    assert 5 < regions.count.sum() < 76
    for point, names in searched(model, regions, 1):
        assert set(regions.at(*point)) == names


@pytest.mark.parametrize(
    ("model", "word", "plane"),
    [
        (pw.SkewTentMap(0, 0, 0), "L", (("a_l", -2, 2), ("a_r", -2.1, 2))),
        (pw.examples.two_and_three_cycle().replace(h1=0), "L", PLANE),
        (
            pw.PLRNN([0, 0.1], [[0, 0.5], [-0.5, 0]], [0, 0]),
            "00",
            (("A[0]", -2, 2), ("W[0,0]", -2.1, 2)),
        ),
    ],
)
def test_without_biases_one_word_and_its_curves_agree_with_the_regions(model, word, plane):
    regions = pw.stability_regions(model, *plane, 1, 40, budget=0.2)
    (across, xs), (up, ys) = regions.axes
    assert_array_equal(
        pw.stability_region(model, word, {across: xs, up: ys[:, None]}), regions.stable()
    )
    curves = pw.bifurcation_curves(model, *plane, words=word)
    assert curves
    for curve in curves:  # upright, since the off side does not depend on y
        sides = {across: curve.x + np.array([[-1e-3], [1e-3]]), up: curve.y}
        assert np.mean(np.not_equal(*pw.stability_region(model, word, sides))) > 0.9


def test_a_fixed_point_on_a_border_of_one_side_is_judged_by_the_map():
    assert pw.word_conditions(pw.SkewTentMap(-2, 0.2, 0), "L").stable
    assert not pw.word_conditions(pw.SkewTentMap(0.2, 2, 0), "L").stable
    assert not pw.stability_region(pw.examples.skew_tent(-1), "RL")


@pytest.mark.parametrize("scale", [1e-150, 1e-6, 1e150])
def test_the_size_of_the_biases_changes_nothing(scale):
    planar, network = pw.examples.overlapping_cycles(), lively_network(0)
    for model, bias, plane in (
        (planar, "h1", PLANE),
        (network, "h", [("A[0]", -2, 1), ("W[0,1]", -2, 2)]),
    ):
        plain, scaled = (
            pw.stability_regions(m, *plane, 3, 16, budget=0.05)
            for m in (model, model.replace({bias: model[bias] * scale}))
        )
        assert_array_equal(plain.count, scaled.count)


def test_huge_slopes_are_an_empty_picture():
    axes = ("a_l", 1e149, 1e150), ("a_r", -1e150, -1e149)
    assert not pw.stability_regions(pw.examples.lozi(), *axes, resolution=9).count.any()
    assert not pw.bifurcation_curves(pw.examples.lozi(), *axes, 2, stable_only=True)


def test_threads_and_executors_change_nothing(monkeypatch):
    def scan(**options):
        plane = ("W[0,0]", -4, 1), ("W[1,0]", -2, 2)
        return [
            pw.stability_regions(lively_network(0), *plane, 4, 40, budget=0.05, **options).count,
            pw.stability_regions(pw.examples.lozi(), *PLANE, resolution=200, **options).count,
        ]

    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "1")
    alone = scan()
    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "3")
    for other in scan(), scan(executor=Pickling()):
        for ours, theirs in zip(alone, other, strict=True):
            assert_array_equal(ours, theirs)


def test_a_curve_counts_only_where_its_cycle_exists():
    model, plane = pw.examples.overlapping_cycles(), (("a_l", -2, 0), ("a_r", -4, 1))
    assert not pw.bifurcation_curves(model, *plane, words="L")
    (flip,) = pw.bifurcation_curves(model.replace(h1=-1), *plane, words="L")
    assert flip.kind == "DFB"
    assert flip.x == pytest.approx(-19 / 15, abs=1e-10)
    assert sorted(flip.y[[0, -1]]) == pytest.approx([-4, 1])


def test_every_cycle_collides_once_where_mu_vanishes():
    curves = pw.bifurcation_curves(
        pw.examples.overlapping_cycles(), ("h1", -1, 1), ("a_r", -3, -2.85), 3
    )
    assert [(curve.kind, curve.name, curve.stable) for curve in curves] == [
        ("BCB", "R", False),
        ("BCB", "L", True),
        ("BCB", "RL", True),
        ("BCB", "RRL", False),
        ("BCB", "RLL", True),
    ]
    assert np.abs(curves.to_frame().h1).max() < 1e-12


@pytest.mark.parametrize(
    ("model", "plane"),
    [
        (pw.examples.two_and_three_cycle(), PLANE),
        (lively_network(1), (("W[0,0]", -4, 1), ("W[1,0]", -2, 2))),
    ],
)
def test_curves_outline_the_regions(model, plane):
    from scipy.spatial import KDTree

    regions = pw.stability_regions(model, *plane, 3, 128, budget=0.1)
    curves = pw.bifurcation_curves(
        model, *plane, 3, 128, stable_only=True, budget=0.1, executor=Pickling()
    )
    low, high = np.transpose([axis[1:] for axis in plane])
    for name in regions.names:
        edges = np.argwhere(np.diff(regions.stable(name), axis=0))[:, ::-1] + [0.5, 1]
        points = np.vstack([np.c_[curve.x, curve.y] for curve in curves.of(name)])
        distances, _ = KDTree((points - low) / (high - low) * 128).query(edges)
        assert distances.max(initial=0) < 2
    assert len(regions.names) > 2


def test_only_borders_that_bound_nothing_are_left_uncontoured(monkeypatch):
    model, plane = pw.ShallowPLRNN.random(2, 120), (("h1[0]", -0.1, 0.1), ("h1[1]", -0.1, 0.1))
    words = [cycle.patterns for cycle in pw.find_cycles(model, 1, budget=0.05)]
    pruned = pw.bifurcation_curves(model, *plane, words=words).to_frame()
    monkeypatch.setattr(contours, "_FEW_FUNCTIONS", 0)
    assert len(pruned) > 2
    assert pruned.equals(pw.bifurcation_curves(model, *plane, words=words).to_frame())
    monkeypatch.setattr(contours, "_FEW_FUNCTIONS", 10**6)
    assert pruned.equals(pw.bifurcation_curves(model, *plane, words=words).to_frame())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": ("a_l", 1, 1)}, "low < high"),
        ({"x": ("a_r", 0, 1)}, "different parameters"),
        ({"x": ("nope", 0, 1)}, "a_l, a_r"),
        ({"x": ("a_l", [np.nan])}, "finite"),
        ({"max_period": 0}, "max_period"),
        ({"max_period": 10**6}, "max_period"),
        ({"resolution": 10**5}, "resolution"),
        ({"budget": 0}, "budget"),
        ({"model": pw.examples.echo_network()}, "piecewise-linear"),
    ],
)
@pytest.mark.parametrize("function", ["stability_regions", "bifurcation_curves"])
def test_bad_input(function, change, message):
    arguments = {"model": pw.examples.lozi(), "x": PLANE[0], "y": PLANE[1]}
    with pytest.raises(ValueError, match=message):
        getattr(pw, function)(**arguments | change)


def test_a_period_that_was_not_scanned_is_refused():
    regions = pw.stability_regions(pw.examples.lozi(), *PLANE, 2, 4)
    for which in (3, "RLL"):
        with pytest.raises(ValueError, match="from 1 to 2"):
            regions.stable(which)


@pytest.mark.parametrize("litter", [np.nan, -1e300])
def test_regions_do_not_depend_on_what_was_in_memory(litter, monkeypatch):
    job = pw.examples.overlapping_cycles(), ("a_l", -1, 1), ("a_r", -4, 1)
    expected, empty = pw.stability_regions(*job).count, np.empty

    def littered(*arguments, **options):
        array = empty(*arguments, **options)
        array.fill(litter if array.dtype == float else 1)
        return array

    monkeypatch.setattr(np, "empty", littered)
    assert (pw.stability_regions(*job).count == expected).all()
