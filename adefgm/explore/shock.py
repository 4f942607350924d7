"""What the other variables do when some are held fixed: by the fitted model, and on the most similar rows.

This is association, not cause: it describes the occasions on which the held values occur.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from adefgm.errors import DataError
from adefgm.results import Network
from adefgm.table.checking import MIN_ROWS

N_DRAWS = 1000
N_SIMILAR = 20
RANGE = (0.1, 0.9)


@dataclass(frozen=True, eq=False)
class Shock:
    given: tuple[str, ...]
    usual: pd.DataFrame
    """The whole table."""
    draws: pd.DataFrame
    """Rows from the fitted model, with the given variables held."""
    similar: pd.DataFrame
    """The real rows nearest to the given values, nearest first."""
    r_hat: float
    """Below about 1.1 if the sampler's chains forgot the real rows that they started from."""

    def converted(self, convert: Callable[[pd.DataFrame], pd.DataFrame]) -> "Shock":
        """The same shock in other units."""
        usual, draws, similar = map(convert, (self.usual, self.draws, self.similar))
        return replace(self, usual=usual, draws=draws, similar=similar)

    def effects(self) -> pd.DataFrame:
        """A row for each other variable, the largest effect first.

        `effect` is the shift of the mean in usual standard deviations, and `spread` the standard deviation
        over the usual one. Then come the mean and the 10% and 90% points of each kind of row.
        """
        usual_spread = self.usual.std()
        columns = {
            "effect": (self.draws.mean() - self.usual.mean()) / usual_spread,
            "spread": self.draws.std() / usual_spread,
        }
        for kind, rows in (("model", self.draws), ("similar", self.similar), ("usual", self.usual)):
            low, high = (rows.quantile(level) for level in RANGE)
            columns |= {f"{kind}_mean": rows.mean(), f"{kind}_low": low, f"{kind}_high": high}
        table = pd.DataFrame(columns).drop(index=list(self.given)).rename_axis("variable")
        # The 2-Wasserstein distance between normal laws, so that a change in spread alone counts too.
        size = np.hypot(table["effect"], table["spread"] - 1)
        return table.loc[size.sort_values(ascending=False).index]


def shock(table: pd.DataFrame, network: Network, given: Mapping[str, float], seed: int = 0) -> Shock:
    """Hold the `given` variables of the table that `network` was fitted to, at values in its own units."""
    if not 0 < len(given) < table.shape[1]:
        raise DataError("Hold at least one variable fixed, and leave at least one free.")
    draws = network.sample(N_DRAWS, given, seed)
    return Shock(tuple(given), table, draws, similar_rows(table, given), draws.attrs["r_hat"])


def similar_rows(table: pd.DataFrame, given: Mapping[str, float]) -> pd.DataFrame:
    """The rows nearest to the given values in standard deviations, with all that tie with the last."""
    held = table[list(given)]
    distance = (((held - pd.Series(given)) / held.std()) ** 2).sum(axis=1, skipna=False).to_numpy()
    order = np.argsort(distance, kind="stable")
    count = min(N_SIMILAR, max(len(table) // 10, MIN_ROWS // 2), np.isfinite(distance).sum())
    return table.iloc[order[distance[order] <= distance[order[count - 1]]]]
