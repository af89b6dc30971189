"""What a fitted forecaster keeps of its training series."""

from collections.abc import Mapping
from dataclasses import dataclass

from ogive.forecast.calendar import Calendar
from ogive.forecast.memory import Features, Memory


@dataclass(frozen=True)
class Past:
    name: str
    date_name: str | None
    calendar: Calendar
    #: What is modelled: levels, differences or returns.
    on: str
    features: Features
    #: The state after the last step, and the last value.
    end: Memory
    level: float
    #: The outside columns' last values, and their means.
    last_outside: Mapping[str, float]
    usual_outside: Mapping[str, float]
    count: int
    mean: float
    range: float
    #: The standard deviation of the values over that of the steps.
    scale: float
    mean_exposure: float
