"""What Newton's method and REML ask of a penalised Hessian H = X'WX + S, however it is solved."""

from collections.abc import Sequence
from typing import Protocol

from ogive.arrays import Array, Codes, Mask
from ogive.penalties import Quadratic
from ogive.solvers.covariance import Covariance


class Factorisation(Protocol):
    def solve(self, vector: Array) -> Array: ...

    def log_determinant(self) -> float: ...

    def trace(self, penalty: Quadratic) -> float:
        """Of inverse(H) S."""

    def absorbed(self, penalty: Quadratic) -> Array:
        """The diagonal of inverse(H) S: how much of each coefficient's degree of freedom the penalty takes."""

    def trace_products(self, penalties: Sequence[Quadratic]) -> tuple[Array, Mask]:
        """The trace of inverse(H) S inverse(H) S' for each pair, and the penalties for which it was cheap to find."""

    def covariance(self) -> Covariance: ...

    def aliased(self, diagonal: Array) -> Codes:
        """The columns that the ones before them explain entirely. `diagonal` is that of H."""

    def reduced(self, vector: Array) -> tuple[Codes, Array, Array]:
        """Some columns, among them all with a lasso or bounds, and their dense system with the others solved for."""

    def extend(self, vector: Array, solved: Array) -> Array:
        """The whole solution, from that of the reduced system."""
