"""Training beside the same loop in PyTorch, jitted JAX and NumPy, all in float64."""

import numpy as np
from timing import best_time, compare, report

import plrnn_widgets as pw

ALPHA = 0.15


def shallow_step(p, z, relu):
    return p["A"] * z + relu(z @ p["W2"].T + p["h2"]) @ p["W1"].T + p["h1"]


def plrnn_step(p, z, relu):
    return p["A"] * z + relu(z) @ p["W"].T + p["h"]


def torch_update(model, data, step):
    import torch

    p = {name: torch.tensor(value, requires_grad=True) for name, value in model.parameters.items()}
    optimizer, x = torch.optim.Adam(p.values(), 1e-3), torch.tensor(data.swapaxes(0, 1).copy())

    def update():
        z, predictions = x[0], []
        for target in x[1:]:
            predictions.append(step(p, z, torch.relu))
            z = torch.lerp(predictions[-1], target, ALPHA)
        loss = ((torch.stack(predictions) - x[1:]) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    return update


def jax_update(model, data, step):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def loss(p, x):
        def forced(z, target):
            prediction = step(p, z, jax.nn.relu)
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


def updates(job, model, data, step, repeats, targets=(None, None)):
    trainer = pw.training.Trainer(model, data, teacher_forcing=ALPHA, learning_rate=1e-3)
    ours = best_time(lambda: trainer.advance(1), repeats)
    peers = {"PyTorch": torch_update, "jitted JAX": jax_update}
    for (name, peer), target in zip(peers.items(), targets, strict=True):
        update = peer(model, data, step)
        assert np.isclose(update(), trainer.run.losses[0]), "the peer computes another loss"
        compare(job, ours, name, best_time(update, min(repeats, 50)), target)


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


def main():
    lorenz, noise = pw.examples.lorenz_data(), np.random.default_rng(0).normal
    shallow, sequences = pw.ShallowPLRNN.random(3, 50), lorenz[:3200].reshape(16, 200, 3)
    updates("Update, 3 × 50, 16 × 200 steps", shallow, sequences, shallow_step, 200, (50, 4))
    updates("Update, 3 × 50, 1 × 100 steps", shallow, lorenz[None, :100], shallow_step, 50)
    wide, large = pw.ShallowPLRNN.random(10, 1000), pw.PLRNN.random(200)
    updates("Update, 10 × 1000, 16 × 200 steps", wide, noise(size=(16, 200, 10)), shallow_step, 5)
    updates(
        "Update, 200-unit PLRNN, 16 × 200 steps", large, noise(size=(16, 200, 200)), plrnn_step, 5
    )
    landscapes()
    report("Lorenz, 10,000 updates", best_time(lambda: pw.train(shallow, lorenz), 1, False), 5)


if __name__ == "__main__":
    main()
