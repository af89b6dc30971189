"""From a model of claim counts and one of claim sizes to premiums, portfolio risk and rating tables."""

from ogive.pricing.dislocation import dislocation
from ogive.pricing.rating.building import rating_tables
from ogive.pricing.rating.surrogate import surrogate
from ogive.pricing.rating.tables import RatingTables
from ogive.pricing.tariff import Loading, Tariff

__all__ = ["Loading", "RatingTables", "Tariff", "dislocation", "rating_tables", "surrogate"]
