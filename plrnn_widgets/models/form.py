"""The common form to which every model lowers itself."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from plrnn_widgets.checks import Floats, frozen


def is_diagonal(matrix: Floats) -> bool:
    square = matrix.shape[0] == matrix.shape[1]
    return square and np.count_nonzero(matrix != 0) == np.count_nonzero(matrix.diagonal())


def picks_units(W2: Floats) -> bool:
    """Whether each hidden unit reads at most one unit, as in a PLRNN."""
    present = W2 != 0
    return bool(np.count_nonzero(present) == np.count_nonzero(present.any(axis=1)))


def gated(left: Floats, gates: NDArray[Any], right: Floats) -> Floats:
    """left diag(gates) right, for gates (..., L). A large diagonal factor costs no product."""
    if len(right) > 32 and is_diagonal(right):
        return left * (gates * right.diagonal())[..., None, :]
    if len(right) > 32 and is_diagonal(left):
        return (gates * left.diagonal())[..., None] * right
    return (left * gates[..., None, :]) @ right


class Form(NamedTuple):
    """z' = A z + W1 φ(W2 z + h2 + C2 s) + h1 + C s, with M states, L hidden units and K inputs.

    φ is ReLU, and then C2 is zero; or tanh, if `smooth`. The arrays are dense and read-only, and
    their shapes depend on the model's structure alone, never on its values.
    """

    A: Floats  # (M, M)
    W1: Floats  # (M, L)
    W2: Floats  # (L, M)
    h1: Floats  # (M,)
    h2: Floats  # (L,)
    C: Floats  # (M, K)
    C2: Floats  # (L, K)
    smooth: bool

    @classmethod
    def of(
        cls, A: Any, W1: Any, W2: Any, h1: Any, h2: Any, C: Any = None, C2: Any = None,
        smooth: bool = False,
    ) -> "Form":  # fmt: skip
        """Build a form. A vector `A` is a diagonal, and a missing input matrix is zero."""
        A, given = np.asarray(A), C2 if C is None else C
        inputs = 0 if given is None else np.shape(given)[1]
        arrays = (
            np.diag(A) if A.ndim == 1 else A,
            W1,
            W2,
            h1,
            h2,
            np.zeros((len(h1), inputs)) if C is None else C,
            np.zeros((len(h2), inputs)) if C2 is None else C2,
        )
        return cls._make([*(frozen(np.ascontiguousarray(a, float).view()) for a in arrays), smooth])

    def held_at(self, s: Floats) -> "Form":
        """The autonomous form under the constant input `s`."""
        h1, h2 = self.h1 + self.C @ s, self.h2 + self.C2 @ s
        return Form.of(self.A, self.W1, self.W2, h1, h2, smooth=self.smooth)

    def arguments(self, z: Floats) -> Floats:
        """W2 z + h2 for states of shape (..., M). Unit l is on where entry l is above zero."""
        return z @ self.W2.T + self.h2

    def slopes(self, arguments: Floats) -> NDArray[Any]:
        """φ' at these arguments. For ReLU it is the on/off pattern."""
        return 1 - np.tanh(arguments) ** 2 if self.smooth else arguments > 0

    def piece(self, slopes: NDArray[Any]) -> tuple[Floats, Floats]:
        """(J, b) of the affine map z' = J z + b for on/off patterns of shape (..., L)."""
        return self.linear_part(slopes), self.h1 + (slopes * self.h2) @ self.W1.T

    def linear_part(self, slopes: NDArray[Any]) -> Floats:
        """J alone."""
        return self.A + gated(self.W1, slopes, self.W2)

    def jacobian(self, z: Floats) -> Floats:
        """A + W1 diag(φ') W2 at zero input, for states of shape (..., M)."""
        return self.linear_part(self.slopes(self.arguments(z)))
