"""Each scan gives the same answer on a local Dask cluster as on one core."""

import numpy as np
import pandas as pd
import pytest

import plrnn_widgets as pw

PLANAR = pw.examples.two_and_three_cycle()
CHECKPOINTS = [pw.examples.skew_tent(a_r) for a_r in np.linspace(-0.45, -6, 40)]
SCANS = {
    "planar regions": lambda executor: pw.stability_regions(
        PLANAR, ("a_l", -1, 1), ("a_r", -4, 1), resolution=200, executor=executor
    ),
    "network regions": lambda executor: pw.stability_regions(
        pw.PLRNN.random(3), ("W[0,0]", -4, 1), ("h[0]", -1, 1), 3, 24, executor=executor
    ),
    "orbit diagram": lambda executor: pw.orbit_diagram(
        PLANAR, "h1", np.linspace(-1, 1, 60), keep=20, executor=executor
    ),
    "echo index": lambda executor: pw.echo_index_scan(
        pw.examples.echo_system(),
        pw.RepetitionShift([1, 1], [40, 40], [0.5, 0.95]),
        x=("min_repeats[0]", range(1, 41, 2)),
        y=("max_repeats[1]", range(1, 41, 2)),
        executor=executor,
    ),
    "loss landscape": lambda executor: pw.training.loss_landscape(
        PLANAR, pw.examples.cycle_data(), ("a_l", -1, 1), ("a_r", -4, 1), 0.2, 99, executor=executor
    ),
    "checkpoints": lambda executor: pw.training.checkpoint_bifurcations(
        CHECKPOINTS, 3, executor=executor
    ),
}


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, silence_logs=50, **options) as cluster,
        cluster.get_client() as client,
    ):
        yield client


@pytest.mark.parametrize("name", SCANS)
def test_dask_gives_the_same_answer(client, monkeypatch, name):
    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", "1")
    alone = SCANS[name](None).to_frame()

    executor, sent = client.get_executor(), []
    on_cluster = executor.map
    executor.map = lambda work, blocks: sent.extend(blocks) or on_cluster(work, blocks)
    pd.testing.assert_frame_equal(SCANS[name](executor).to_frame(), alone, check_exact=True)
    assert len(alone) > 1
    assert len(sent) > 1
