"""The functions that a formula knows, by name. The names are also those in a model file."""

from ogive.terms.factors import Bands, Categories, ExactValues
from ogive.terms.numbers import Basis, Linear, Logarithm, Polynomial, Steps
from ogive.terms.shrinkage import Credible, Lasso, Ridge, Smoothness
from ogive.terms.spec import Coding, Shrinkage
from ogive.terms.splines import Spline

CODINGS: dict[str, type[Coding]] = {
    own.name: own for own in (Categories, Logarithm, Polynomial, Bands, Spline, Steps, ExactValues)
}
#: The bases that have a record of their own in a model file.
BASES: list[type[Basis]] = [
    Linear,
    *(own for own in CODINGS.values() if issubclass(own, Basis) and "record" in vars(own)),
]
PENALTIES: dict[str, type[Shrinkage]] = {own.name: own for own in (Credible, Ridge, Lasso, Smoothness)}
