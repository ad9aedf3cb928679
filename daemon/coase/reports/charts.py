"""The geometry of a chart. Templates draw it as SVG, so a page needs no script."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

Point: TypeAlias = tuple[float, float]

WIDTH, HEIGHT = 520, 250
LEFT, RIGHT, TOP, BOTTOM = 54, 498, 12, 222
_MAX_STEPS = 5
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)


class Tick(NamedTuple):
    share: float  # The position, as a fraction of the axis.
    label: str


@dataclass(frozen=True, slots=True)
class Axis:
    """An axis from zero to `end`."""

    end: float
    step: float
    label: Callable[[float], str]

    @classmethod
    def of_time(cls, seconds: float) -> Self:
        fitting = (step for step in _CLOCK_STEPS if step * _MAX_STEPS >= seconds)
        step = next(fitting, None) or 3600 * _round_step(seconds / 3600)
        return cls(max(seconds, 1), step, _time_label)

    @classmethod
    def of_money(cls, usd: float) -> Self:
        step = _round_step(usd or 1)
        places = 0 if step >= 1 else max(2, -math.floor(math.log10(step)))
        return cls(_round_up(usd, step), step, lambda value: f"${value:,.{places}f}")

    @classmethod
    def of_counts(cls, maximum: float) -> Self:
        step = _round_step(max(maximum, _MAX_STEPS))
        return cls(_round_up(maximum, step), step, lambda value: f"{value:,.0f}")

    @property
    def ticks(self) -> list[Tick]:
        values = (n * self.step for n in range(int(self.end / self.step + 1e-9) + 1))
        return [Tick(value / self.end, self.label(value)) for value in values]


class Series(NamedTuple):
    label: str
    colour: int
    points: Sequence[Point]


@dataclass(frozen=True, slots=True)
class Chart:
    x: Axis
    y: Axis
    lines: Sequence[Series] = ()  # Each value holds until the next.
    dots: Sequence[Series] = ()

    def place(self, point: Point) -> Point:
        x = LEFT + (RIGHT - LEFT) * point[0] / self.x.end
        y = BOTTOM - (BOTTOM - TOP) * point[1] / self.y.end
        return round(x, 1), round(y, 1)

    def path(self, points: Iterable[Point]) -> str:
        """An SVG step line with at most one step a pixel, so its size is bounded."""
        placed = [(round(x), y) for x, y in map(self.place, points)]
        steps = "".join(f"H{x}V{y}" for x, y in dict(placed).items())
        return f"M{placed[0][0]} {placed[0][1]}{steps}"


def running_total(times: Sequence[float], end: float) -> list[Point]:
    """Points that count how many of these times have passed, from zero until `end`."""
    return [(0, 0), *((time, n) for n, time in enumerate(times, 1)), (end, len(times))]


def _round_step(maximum: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that reaches `maximum` in a few steps."""
    power = 10.0 ** math.floor(math.log10(maximum / _MAX_STEPS))
    return next(each * power for each in (1, 2, 5, 10) if each * power * _MAX_STEPS >= maximum)


def _round_up(maximum: float, step: float) -> float:
    return step * max(1, math.ceil(maximum / step))


def _time_label(seconds: float) -> str:
    parts = {"h": seconds // 3600, "m": seconds // 60 % 60, "s": seconds % 60}
    return " ".join(f"{number:.0f}{unit}" for unit, number in parts.items() if number) or "0"
