"""The map and its Jacobian in plain NumPy, as one would write them knowing the model's class."""

import numpy as np


def product(matrix):
    """`rows @ matrix.T`, without the product where the matrix is the identity or diagonal."""
    if np.array_equal(matrix, np.eye(len(matrix))):
        return lambda rows: rows
    diagonal = matrix.diagonal().copy()
    if np.array_equal(matrix, np.diag(diagonal)):
        return lambda rows: rows * diagonal
    return lambda rows: rows @ matrix.T


class Formula:
    """z' = A z + W1 φ(W2 z + h2) + h1, for one state or a row each."""

    def __init__(self, form):
        self.form = form
        self.A, self.W1, self.W2 = map(product, form[:3])
        self._after_W2 = product(form.W2.T)

    def arguments(self, z):
        return self.W2(z) + self.form.h2

    def step(self, z):
        arguments = self.arguments(z)
        hidden = np.tanh(arguments) if self.form.smooth else np.maximum(arguments, 0)
        return self.A(z) + self.W1(hidden) + self.form.h1

    def iterate(self, z, steps):
        for _ in range(steps):
            z = self.step(z)
        return z

    def orbit(self, z, steps):
        states = np.empty((steps + 1, *np.shape(z)))
        states[0] = z
        for t in range(steps):
            states[t + 1] = self.step(states[t])
        return states

    def slopes(self, z):
        return self.form.slopes(self.arguments(z))

    def piece(self, slopes):
        """(J, b) for patterns of shape (..., L)."""
        active = self.form.W1 * slopes[..., None, :]
        return self.form.A + self._after_W2(active), self.form.h1 + active @ self.form.h2

    def push(self, z, vectors):
        """The Jacobian at `z` applied to each row."""
        return self.A(vectors) + self.W1(self.slopes(z) * self.W2(vectors))
