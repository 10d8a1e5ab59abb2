"""Training beside the same loop in PyTorch, jitted JAX and NumPy, all in float64.

A row with one peer shows the faster of PyTorch and JAX.
"""

import numpy as np
from jobs.training import ALPHA, plain_landscape
from timing import best_time, compare, report

import plrnn_widgets as pw


def equation(model, relu, library):
    """The step as one would write it for this class, on a batch of states."""

    def dendritic(p, z):
        return (p["slopes"][:, None] * relu(z[:, None] - p["thresholds"].T)).sum(1)

    def almost_linear(p, z):
        return library.hstack([z[:, : -model.n_relu], relu(z[:, -model.n_relu :])])

    def shallow(p, z):
        sums = z @ p["W2"].T
        hidden = relu(sums + p["h2"]) - relu(sums) if model.clipped else relu(sums + p["h2"])
        return p["A"] * z + hidden @ p["W1"].T + p["h1"]

    def reservoir(p, z):
        return (1 - p["leak"]) * z + p["leak"] * library.tanh(z @ p["W"].T + p["bias"])

    def recurrent(activation):
        return lambda p, z: p["A"] * z + activation(p, z) @ p["W"].T + p["h"]

    return {
        pw.PLRNN: recurrent(lambda p, z: relu(z)),
        pw.DendriticPLRNN: recurrent(dendritic),
        pw.AlmostLinearRNN: recurrent(almost_linear),
        pw.ShallowPLRNN: shallow,
        pw.EchoStateNetwork: reservoir,
    }[type(model)]


def torch_update(model, data):
    import torch

    step = equation(model, torch.relu, torch)
    p = {name: torch.tensor(value, requires_grad=True) for name, value in model.parameters.items()}
    optimizer, x = torch.optim.Adam(p.values(), 1e-3), torch.tensor(data.swapaxes(0, 1).copy())

    def update():
        z, predictions = x[0], []
        for target in x[1:]:
            predictions.append(step(p, z))
            z = torch.lerp(predictions[-1], target, ALPHA)
        loss = ((torch.stack(predictions) - x[1:]) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return update


def jax_update(model, data):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)
    step = equation(model, jax.nn.relu, jnp)

    def loss(p, x):
        def forced(z, target):
            prediction = step(p, z)
            return (1 - ALPHA) * prediction + ALPHA * target, prediction

        return jnp.mean((jax.lax.scan(forced, x[0], x[1:])[1] - x[1:]) ** 2)

    @jax.jit
    def adam(p, mean, square, count, x):
        value, gradient = jax.value_and_grad(loss)(p, x)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
        rate = 1e-3 * jnp.sqrt(1 - 0.999**count) / (1 - 0.9**count)
        p = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), p, mean, square)
        return value, (p, mean, square, count + 1)

    p = {name: jnp.asarray(value) for name, value in model.parameters.items()}
    zeros, x = jax.tree.map(jnp.zeros_like, p), jnp.asarray(data.swapaxes(0, 1))
    state = p, zeros, zeros, jnp.asarray(1.0)

    def update():
        nonlocal state
        value, state = jax.block_until_ready(adam(*state, x))
        return float(value)

    return update


def updates(name, model, sequences, steps, targets=(2, 2)):
    """One update of Adam on the whole batch. Each side may use every core."""
    data = np.random.default_rng(0).normal(size=(sequences, steps, model.size))
    batch = {"batch_size": sequences, "sequence_length": steps}
    trainer = pw.training.Trainer(model, data, teacher_forcing=ALPHA, learning_rate=1e-3, **batch)

    def best(update):
        return best_time(update, int(np.clip(0.3 / best_time(update, 1), 4, 300)), warm_up=False)

    job, ours = f"Update, {name}, {sequences} × {steps} steps", best(lambda: trainer.advance(1))
    rows = []
    for (peer, build), target in zip(PEERS.items(), targets, strict=True):
        update = build(model, data)
        assert np.isclose(update(), trainer.run.losses[0]), "the peer computes another loss"
        rows.append((peer, best(update), target))
    for row in rows if len(set(targets)) > 1 else [min(rows, key=lambda row: row[1])]:
        compare(job, ours, *row)


PEERS = {"PyTorch": torch_update, "jitted JAX": jax_update}


def numpy_landscape(model, data, a_l, a_r):
    (x, y), squares = data[0], 0
    with np.errstate(all="ignore"):
        for u, v in data[1:]:
            a, b = np.where(x > 0, a_r, a_l), np.where(x > 0, model.b_r, model.b_l)
            x, y = a * x + model.c * y + model.h1, b * x + model.d * y + model.h2
            squares = squares + (x - u) ** 2 + (y - v) ** 2
            x, y = (1 - ALPHA) * x + ALPHA * u, (1 - ALPHA) * y + ALPHA * v
    return squares / data[1:].size


def landscapes():
    model = pw.examples.overlapping_cycles()
    data, axes = model.orbit([0.1, 0.1], 100), (("a_l", -1, 1), ("a_r", -4, 1))
    landscape = pw.training.loss_landscape(model, data, *axes)
    ours = best_time(lambda: pw.training.loss_landscape(model, data, *axes), 10)
    job = "256² loss landscape, planar map, 100 steps"
    report(job, ours, 0.040)
    grid = np.meshgrid(landscape.x, landscape.y)
    compare(job, ours, "NumPy", best_time(lambda: numpy_landscape(model, data, *grid), 3))


def network_landscape(size, resolution):
    model, data = pw.PLRNN.random(size), pw.examples.lorenz_data(101)
    arguments = model, data, ("h[0]", -1, 1), ("W[0,1]", -1, 1), ALPHA, resolution
    landscape = pw.training.loss_landscape(*arguments)
    assert np.allclose(plain_landscape(model, data, landscape), landscape.loss.ravel())
    theirs = best_time(lambda: plain_landscape(model, data, landscape), 3)
    ours = best_time(lambda: pw.training.loss_landscape(*arguments))
    compare(f"{resolution}² loss landscape, {size} units, 100 steps", ours, "NumPy", theirs, 2)


def main():
    shallow = pw.ShallowPLRNN.random(3, 50)
    updates("3 × 50", shallow, 16, 200, (50, 4))
    updates("3 × 50", shallow, 1, 100)
    updates("3 × 50", shallow, 64, 200)
    updates("10 × 1000", pw.ShallowPLRNN.random(10, 1000), 16, 200)
    updates("clipped 16 × 128", pw.ShallowPLRNN.random(16, 128, clipped=True), 16, 200)
    for size in 20, 50, 100, 200, 500:
        updates(f"{size}-unit PLRNN", pw.PLRNN.random(size), 16, 200)
    for size, sequences, steps in (100, 4, 200), (100, 128, 50), (200, 1, 200), (500, 1, 100):
        updates(f"{size}-unit PLRNN", pw.PLRNN.random(size), sequences, steps)
    updates("dendritic 30 × 20", pw.DendriticPLRNN.random(30, 20), 16, 200)
    updates("almost linear 100", pw.AlmostLinearRNN.random(100, 10), 16, 200)
    updates("tanh 100", pw.EchoStateNetwork.random(100, leak=0.5), 16, 200)
    landscapes()
    network_landscape(20, 64)
    network_landscape(100, 32)
    lorenz = pw.examples.lorenz_data()
    report("Lorenz, 10,000 updates", best_time(lambda: pw.train(shallow, lorenz), 1, False), 5)


if __name__ == "__main__":
    main()
