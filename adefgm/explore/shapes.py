"""A curve in words: rising, falling, levelling off, U-shaped, peaked or wider spread, and where."""

import numpy as np

from adefgm.arrays import Floats
from adefgm.explore.curves import Curve
from adefgm.explore.local import Reading, number

SEEN, SURE = 0.01, 1e-4
"""The p-values under which a link's main feature is described, and under which a further one is added."""
TURN = 0.2
"""A curve turns if it goes back by this share of its range, and by more than its band's margin."""
FLAT_CHANGE, FLAT_STRETCH = 0.1, 0.35
"""A curve is flat over an end that has this share of its change in at least this share of its width."""
WIDER = 1.3
"""A smaller ratio of spreads goes unmentioned beside a change of the mean."""


def shows_mean(curve: Curve) -> bool:
    """Whether the mean changes beyond chance. Beside a clear change of spread, that takes more."""
    return curve.mean_p_value < (SURE if curve.spread_p_value < SURE else SEEN) and np.ptp(curve.mean) > 0


def shows_spread(curve: Curve) -> bool:
    return curve.spread_p_value < SURE and curve.spread.max() > WIDER * curve.spread.min()


def describe_curve(curve: Curve, directed: bool = False) -> tuple[str, str]:
    """The shape's name, and a sentence without a full stop. A `directed` link surely moves the mean."""
    x, y = curve.across.name, curve.up.name
    if ((directed or not curve.up.ordered) and np.ptp(curve.mean) > 0) or shows_mean(curve):
        shape, words = _mean(curve)
        if shows_spread(curve):
            words += f". {_spread(curve, 'Its spread')}"
        return shape, words
    if curve.spread_p_value < SEEN and np.ptp(curve.spread) > 0:
        return "wider spread", _spread(curve, f"The spread of {y}") + ", while its average hardly moves"
    return "other", f"Neither the average nor the spread of {y} clearly changes with {x}"


def _mean(curve: Curve) -> tuple[str, str]:
    x, mean, name = curve.x, curve.mean, curve.across.name
    subject = (
        f"The share with {curve.up.name} = {curve.level}" if curve.level else f"The average {curve.up.name}"
    )
    top, bottom, last = int(mean.argmax()), int(mean.argmin()), len(x) - 1

    def place(point: int) -> str:
        return _word(curve.across, x[point], x)

    def height(point: int) -> str:
        if curve.level:
            return f"{mean[point]:.{0 if np.ptp(mean) > 0.05 else 1}%}"
        # An ordinal's mean lies between its levels, which are counted from 1.
        return number(mean[point] + bool(curve.up.levels), 10 * np.ptp(mean)) + curve.up.unit

    if curve.up.levels and not curve.level:
        subject += f", counting {curve.up.levels[0]} as 1,"
    if not curve.across.ordered or (curve.across.levels and not last > 1):
        if not curve.across.ordered:  # a small level should not lead by luck
            top, bottom = int((mean + curve.low).argmax()), int((mean + curve.high).argmin())
        high, low = ("highest", "lowest") if last > 1 else ("higher", "lower")
        return "differs by level", (
            f"{subject} is {high} where {name} is {place(top)} ({height(top)}), "
            f"and {low} where it is {place(bottom)} ({height(bottom)})"
        )
    # The deepest dip, and the highest bump, between two points on its two sides.
    dips = np.minimum(np.maximum.accumulate(mean), np.maximum.accumulate(mean[::-1])[::-1]) - mean
    bumps = mean - np.maximum(np.minimum.accumulate(mean), np.minimum.accumulate(mean[::-1])[::-1])
    least = max(TURN * np.ptp(mean), np.max(curve.high - curve.low) / 2)
    dip, bump = dips.max() > least, bumps.max() > least
    if (dip and bump) or (not (dip or bump) and abs(mean[-1] - mean[0]) < np.ptp(mean) / 2):
        return "wavy", (
            f"{subject} goes up and down as {name} rises: it is highest near {place(top)} ({height(top)}) "
            f"and lowest near {place(bottom)} ({height(bottom)})"
        )
    if dip or bump:
        turn = int((dips if dip else bumps).argmax())
        shape, extreme = ("U-shaped", "lowest") if dip else ("peaked", "highest")
        return shape, (
            f"{subject} is {shape} in {name}: it is {extreme} near {place(turn)} ({height(turn)}), "
            f"against {height(0)} at {place(0)} and {height(last)} at {place(last)}"
        )
    shape, verb = ("rising", "rises") if mean[-1] > mean[0] else ("falling", "falls")
    words = (
        f"{subject} {verb} from {height(0)} to {height(last)} as {name} goes from {place(0)} to {place(last)}"
    )
    done, way = (mean - mean[0]) / (mean[-1] - mean[0]), (x - x[0]) / (x[-1] - x[0])
    end = int(np.argmax(done >= 1 - FLAT_CHANGE))
    start = int(np.flatnonzero(done[:end] <= FLAT_CHANGE)[-1])
    late, early = way[start] > FLAT_STRETCH, way[end] < 1 - FLAT_STRETCH
    if way[end] - way[start] < 1 - 1.5 * FLAT_STRETCH and min(way[start], 1 - way[end]) > FLAT_STRETCH / 2:
        return f"{shape} in a step", f"{words}, mostly between {place(start)} and {place(end)}"
    if early:
        return f"{shape}, levelling off", f"{words}, levelling off beyond {place(end)}"
    if late:
        return f"flat, then {shape}", f"{words}, mostly beyond {place(start)}"
    return shape, words


def _spread(curve: Curve, subject: str) -> str:
    x, spread, name = curve.x, curve.spread, curve.across.name
    widest, narrowest = int(spread.argmax()), int(spread.argmin())
    wide, narrow = (_word(curve.across, x[point], x) for point in (widest, narrowest))
    times = f"{subject} is {spread[widest] / spread[narrowest]:.1f} times as wide"
    if curve.across.ordered and min(spread[0], spread[-1]) - spread.min() > 2 * TURN * np.ptp(spread):
        return f"{times} where {name} is far out on either side as where it is near {narrow}"
    return f"{times} where {name} is {wide} as where it is {narrow}"


def _word(reading: Reading, value: float, among: Floats) -> str:
    return reading.word(value) if reading.levels else number(value, np.ptp(among)) + reading.unit
