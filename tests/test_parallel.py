import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

from plrnn_widgets import parallel


@pytest.mark.parametrize("threads", ["1", "3"])
def test_nested_calls_keep_their_order(monkeypatch, threads):
    monkeypatch.setenv("PLRNN_WIDGETS_THREADS", threads)
    sums = parallel.spread(lambda n: sum(parallel.spread(abs, range(n))), range(40))
    assert sums == [n * (n - 1) // 2 for n in range(40)]


def test_an_executor_gives_the_same_values():
    with ThreadPoolExecutor(2) as executor:
        assert parallel.spread(abs, [-1, 2, -3], executor=executor) == [1, 2, 3]


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_error_or_an_interrupt_stops_the_other_blocks(error):
    done = []

    def work(block):
        if block == 3:
            raise error
        threading.Event().wait(0.001)
        done.append(block)

    with pytest.raises(error):
        parallel.spread(work, range(10_000))
    assert len(done) < 5000


def test_cancelling_stops_between_blocks():
    signal = threading.Event()
    with parallel.cancelled_by(signal), pytest.raises(CancelledError):
        parallel.spread(lambda _: signal.set(), range(100))


@pytest.mark.parametrize(("patience", "shown"), [(0, True), (1000, False)])
def test_only_long_work_gets_a_progress_bar(monkeypatch, capsys, patience, shown):
    monkeypatch.delenv("TQDM_DISABLE", raising=False)
    monkeypatch.setattr(parallel, "_PATIENCE", patience)
    assert parallel.spread(abs, [-1, -2, -3], "Counting") == [1, 2, 3]
    assert ("Counting" in capsys.readouterr().err) == shown
