"""The forced run of a model and its backward pass, several lanes at a time."""

from typing import Any

import numpy as np

from plrnn_widgets.checks import Floats
from plrnn_widgets.jit import kernel, subroutine
from plrnn_widgets.lanes import (
    as_numbers,
    gather,
    lane_count,
    load,
    store,
    total,
    where_positive,
    zeros,
)  # fmt: skip
from plrnn_widgets.models.stepping import tanh
from plrnn_widgets.training.layers import RELU, TANH
from plrnn_widgets.training.layout import Graph
from plrnn_widgets.training.products import add_outers, choose, multiply, multiply_back
from plrnn_widgets.training.sums import Chosen

_inner = subroutine(fastmath={"contract"}, forceinline=True)


@subroutine(fastmath={"contract"})
def _apply_tanh(frame: Floats, first: int, last: int) -> None:
    numbers = as_numbers(frame)
    for index in range(first * lane_count(frame), last * lane_count(frame)):
        numbers[index] = tanh(numbers[index])


@_inner
def _fill_layers(
    graph: Graph,
    weights: Floats,
    panels: Floats,
    frame: Floats,
    chosen: Chosen,
    start: int,
    stop: int,
) -> None:
    """Compute the signals `start:stop` from those before."""
    layers, blocks, starts = graph.layers, graph.blocks, graph.row_starts
    for layer in range(len(layers)):
        first, last, activation = layers[layer, 0], layers[layer, 1], layers[layer, 2]
        if first < start or first >= stop:
            continue
        origin, entry = layers[layer, 5], np.int64(load(starts, first))
        only_relu = activation == RELU and entry == load(starts, last)
        for block in range(layers[layer, 3], layers[layer, 4]):
            source, end, at = blocks[block, 0], blocks[block, 1], blocks[block, 2]
            add, rectify = block > layers[layer, 3], only_relu and block == layers[layer, 4] - 1
            count = choose(frame, source, end, blocks[block, 5], 0, chosen)
            multiply(panels, at, frame, first, last, source, end, chosen, count, add, rectify)
        if only_relu and origin:
            for row in range(last - first if origin < first else 0):
                value = load(frame, origin + row)
                store(frame, first + row, where_positive(value, value))
            continue
        for row in range(first, last):
            value = load(frame, origin - first + row) if origin else zeros(frame)
            while entry < load(starts, row + 1):
                value = value + load(weights, entry) * load(frame, load(graph.columns, entry))
                entry += 1
            store(frame, row, where_positive(value, value) if activation == RELU else value)
        if activation == TANH:
            _apply_tanh(frame, first, last)


@_inner
def _read_row(graph: Graph, series: Floats, starts: Any, t: int, frame: Floats) -> None:
    for column in range(graph.width):
        value = gather(series, t * graph.width + column, starts)
        store(frame, len(frame) - graph.width + column, value)


@kernel(fastmath={"contract"}, _nrt=False)
def sweep_forward(
    graph: Graph, weights: Floats, panels: Floats, series: Floats, starts: Any,
    steps: Floats | None, alpha: float, interval: int, first: int, last: int, frame: Floats,
    chosen: Chosen, tape: Floats | None, squares: Floats,
) -> None:  # fmt: skip
    """Take the steps from time `first` to `last`, adding the squared errors to `squares[0]`.

    Either the `weights` have lanes, or `starts`, the place of each lane in `series`. In that case
    a lane falls silent after `steps[0]`, and `tape` receives each step's signals and errors.
    The last rows of `frame` hold the present row of the series.
    """
    size, observed, taped = graph.size, graph.observed, graph.taped
    data = len(frame) - graph.width
    if first == 0:
        _read_row(graph, series, starts, first, frame)
        store(frame, 0, 1.0)
        for unit in range(size):
            known = unit < graph.forced
            store(
                frame, 1 + unit, load(frame, data + graph.targets + unit) if known else zeros(frame)
            )
    sums, due = load(squares, 0), interval - first % interval
    for t in range(first, last):
        for k in range(graph.inputs):
            store(frame, 1 + size + k, load(frame, data + observed + k))
        _read_row(graph, series, starts, t + 1, frame)
        _fill_layers(graph, weights, panels, frame, chosen, np.int64(0), graph.signals)
        record = t * (taped + observed)
        if tape is not None:
            for signal in range(taped):
                store(tape, record + signal, load(frame, signal))
        for n in range(observed):
            error = load(frame, graph.output + n) - load(frame, data + n)
            if steps is not None:
                error = where_positive(load(steps, 0) - float(t), error)
            if tape is not None:
                store(tape, record + taped + n, error)
            sums = sums + error * error
        due -= 1
        for unit in range(size):
            state = load(frame, graph.following + unit)
            if due == 0 and unit < graph.forced:
                state = (1.0 - alpha) * state + alpha * load(frame, data + graph.targets + unit)
            if steps is not None:
                state = where_positive(load(steps, 0) - float(t), state)
            store(frame, 1 + unit, state)
        due = due or interval
    store(squares, 0, sums)


@_inner
def _undo_layers(
    graph: Graph, weights: Floats, panels: Floats, frame: Floats, chosen: Chosen, gradient: Any
) -> None:
    """Carry the adjoints back through the layers, and add up the listed weights' gradient."""
    layers, blocks, starts, shift = graph.layers, graph.blocks, graph.row_starts, graph.signals
    for layer in range(len(layers) - 1, -1, -1):
        first, last, activation = layers[layer, 0], layers[layer, 1], layers[layer, 2]
        if activation == RELU:
            for row in range(first, last):
                store(
                    frame, shift + row, where_positive(load(frame, row), load(frame, shift + row))
                )
        elif activation == TANH:
            for row in range(first, last):
                phi = load(frame, row)
                store(frame, shift + row, (1.0 - phi * phi) * load(frame, shift + row))
        origin, entry = layers[layer, 5], np.int64(load(starts, first))
        if 0 < origin < first:
            for row in range(shift, shift + last - first):
                store(frame, origin + row, load(frame, origin + row) + load(frame, first + row))
        row = first
        while entry < load(starts, last):
            delta = load(frame, shift + row)
            row += 1
            while entry < load(starts, row):
                column = load(graph.columns, entry)
                gradient[entry] += total(delta * load(frame, column))
                if column:
                    passed = load(weights, entry) * delta
                    store(frame, shift + column, load(frame, shift + column) + passed)
                entry += 1
        for block in range(layers[layer, 3], layers[layer, 4]):
            source, at, stride = max(1, blocks[block, 0]), blocks[block, 3], blocks[block, 4]
            count = choose(frame, source, blocks[block, 1], blocks[block, 5], 0, chosen)
            multiply_back(
                panels, at, stride, frame, shift + first, shift + last, frame, shift + source,
                chosen, count,
            )  # fmt: skip


@kernel(fastmath={"contract"}, _nrt=False)
def sweep_backward(
    graph: Graph, weights: Floats, panels: Floats, steps: int, alpha: float,
    interval: int, first: int, last: int, frames: Floats, depth: int, tape: Floats, turned: Floats,
    chosen: Chosen, gradient: Floats,
) -> None:  # fmt: skip
    """Undo those of `steps` steps, adding the gradient of ½ Σ error² to `gradient`.

    `frames` holds the last `depth` steps, so that the dense weights' gradient is a matrix product,
    and then the adjoint of the state.
    """
    size, observed, taped, shift = graph.size, graph.observed, graph.taped, graph.signals
    stride = (len(frames) - size) // depth
    carried = depth * stride
    for t in range(last - 1, first - 1, -1):
        frame, record = frames[t % depth * stride :], t * (taped + observed)
        for signal in range(taped):
            store(frame, signal, load(tape, record + signal))
        _fill_layers(graph, weights, panels, frame, chosen, taped, graph.following)
        for signal in range(shift):
            store(frame, shift + signal, 0.0)
        if t + 1 < steps:
            kept = 1.0 - alpha if (t + 1) % interval == 0 else 1.0
            for unit in range(size):
                share = kept if unit < graph.forced else 1.0
                store(frame, shift + graph.following + unit, share * load(frames, carried + unit))
        for n in range(observed):
            row = shift + graph.output + n
            store(frame, row, load(frame, row) + load(tape, record + taped + n))
        _undo_layers(graph, weights, panels, frame, chosen, as_numbers(gradient))
        for unit in range(size):
            store(frames, carried + unit, load(frame, shift + 1 + unit))
        if t % depth == 0:
            count = min(depth, steps - t)
            add_outers(graph.outers, frames, stride, count, turned, chosen, gradient)
