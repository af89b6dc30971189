"""Actuarial models in which every prediction is a distribution."""

from importlib import import_module
from typing import TYPE_CHECKING

from ogive.version import __version__ as __version__

if TYPE_CHECKING:
    from ogive import datasets as datasets
    from ogive import diagnostics as diagnostics
    from ogive import plots as plots
    from ogive.comparison import *  # noqa: F403
    from ogive.distributions import *  # noqa: F403
    from ogive.errors import *  # noqa: F403
    from ogive.families import tweedie as tweedie
    from ogive.forecast import *  # noqa: F403
    from ogive.models import *  # noqa: F403
    from ogive.pricing import *  # noqa: F403
    from ogive.reporting import *  # noqa: F403
    from ogive.scoring import *  # noqa: F403
    from ogive.storage import *  # noqa: F403

# Names load on first use, so that `import ogive` and `ogive --help` are instant.
_HOMES = {
    "comparison": "compare",
    "distributions": "Binomial Distribution Empirical Gamma InverseGaussian LogNormal Lomax Mixture "
    "NegativeBinomial Normal Poisson StudentT Tweedie",
    "errors": "DataError FitError FitWarning FormulaError",
    "families": "tweedie",
    "forecast": "Autoregression Forecast",
    "models": "BoostedTrees CANN Credibility Ensemble Folds GLM MCDropout "
    "MDN Model Network Stack Stagewise TemperatureScaled Training dead_units",
    "pricing": "Loading RatingTables Tariff dislocation rating_tables surrogate",
    "reporting": "report",
    "scoring": "crps log_score pinball pit",
    "storage": "load save",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
_MODULES = ("datasets", "diagnostics", "plots")

if not TYPE_CHECKING:
    __all__ = sorted([*_HOME_OF, *_MODULES])

    def __getattr__(name: str) -> object:
        if name in _MODULES or name in _HOMES:
            return import_module(f"ogive.{name}")
        if name not in _HOME_OF:
            raise AttributeError(f"module 'ogive' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"ogive.{_HOME_OF[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
