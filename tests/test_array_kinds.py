import numpy as np
import pytest

import plrnn_widgets as pw

PLANAR = pw.examples.two_and_three_cycle()
NETWORK = pw.PLRNN([0.5, 0.25], [[0, -1], [1, 0]], [1, 0], C=[[1, 0], [0, 1]])
SERIES = np.random.default_rng(0).integers(-3, 4, size=(60, 2))

ON_ARRAYS = {
    "orbit": lambda a: NETWORK.orbit(a[0], 60, a),
    "spectrum": lambda a: pw.lyapunov_spectrum(NETWORK, a[0], 60, a).exponents,
    "attractors": lambda a: pw.find_attractors(PLANAR, a).labels,
    "diagram": lambda a: pw.orbit_diagram(PLANAR, "h1", a[1]).count,
    "echo": lambda a: pw.echo_index(NETWORK, a, starts=a).end_states,
    "gradient": lambda a: pw.loss_and_gradient(NETWORK, a, 0.5, inputs=a)[1]["W"],
}


@pytest.mark.parametrize("name", ON_ARRAYS)
def test_the_kind_of_array_changes_nothing(name):
    read_only = SERIES.astype(float)
    read_only.flags.writeable = False
    strided = np.repeat(read_only, 2, axis=1)[:, ::2]
    expected = ON_ARRAYS[name](SERIES.astype(float))
    for given in SERIES, SERIES.tolist(), np.float32(SERIES), read_only, strided:
        np.testing.assert_array_equal(ON_ARRAYS[name](given), expected)
