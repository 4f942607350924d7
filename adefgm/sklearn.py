"""adefgm as a scikit-learn estimator, for pipelines, grid searches and portfolio libraries."""

from dataclasses import field, fields, make_dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.linalg import pinvh
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from adefgm.api import fit
from adefgm.arrays import Floats
from adefgm.covariance import implied_covariance
from adefgm.datasets import Dataset
from adefgm.scoring import log_pseudolikelihood
from adefgm.settings import Settings
from adefgm.table.arranging import arranged
from adefgm.table.checking import MIN_ROWS, AnyTable, as_frame, typed_like
from adefgm.table.timeline import times_of

_PLACE = "\0row"
"""The name of a column of row numbers, which no user would choose."""
# scikit-learn wants a constructor that names each parameter and stores it unchecked, which Settings does not.
_Parameters: Any = make_dataclass(
    "_Parameters",
    [
        (each.name, each.type, field(default=each.default, kw_only=each.name != "estimator"))
        for each in fields(Settings)
    ],
    eq=False,
    repr=False,
)


class GraphicalModel(_Parameters, BaseEstimator):
    """`adefgm.fit` as an estimator. The parameters are the fields of `adefgm.Settings`.

    After `fit`, `network_` is the `adefgm.Network`. `location_`, `covariance_` and `precision_` are in the
    data's units, with an entry for each numeric column.
    """

    def fit(self, X: AnyTable, y: None = None) -> Self:
        """Learn the network of X, which is anything that `adefgm.fit` takes. `y` is ignored."""
        settings = Settings(**self.get_params(deep=False))
        frame = self._frame(X, settings, reset=True)
        self.network_, self._columns = fit(X if isinstance(X, Dataset) else frame, settings), frame.columns
        assert self.network_.background is not None
        # A column that fit has read as numbers may have come as text.
        floats = self.network_.background.table.select_dtypes(float).columns
        numeric = [name for name, dtype in frame.dtypes.items() if dtype.kind in "fiub" or name in floats]
        numbers = frame[numeric].apply(pd.to_numeric, errors="coerce").astype(float)
        self.location_ = numbers.mean().to_numpy()
        self.covariance_ = implied_covariance(self.network_, numbers)
        spreads = np.outer(*[np.sqrt(np.diag(self.covariance_))] * 2).clip(1e-300)
        self.precision_ = pinvh(self.covariance_ / spreads, rtol=1e-12) / spreads
        return self

    def score_samples(self, X: AnyTable) -> Floats:
        """Each row's log pseudolikelihood: the sum over variables of log p(x_s | the rest), in X's units.

        In a time series, rows are predicted from those before them. Undated rows follow the fitted ones.
        """
        check_is_fitted(self)
        settings, background = self.network_.settings, self.network_.background
        assert background is not None
        given, known = self._frame(X, settings, reset=False), background.table
        frame = given.assign(**{_PLACE: np.arange(len(given))})
        frame = arranged(frame, replace(settings, subject=settings.subject or False))[0]
        table, names = typed_like(frame, known), list(self.network_.names)
        # A level that the fit never saw counts as half of one row.
        unseen = (table[names].isna() & frame[names].notna()).sum(axis=1).to_numpy() * np.log(2 * len(known))
        if (background.memory or background.drift) and not background.subject:
            before, after = times_of(known.index), times_of(table.index)
            if before is None or after is None:
                table = pd.concat([known, table], ignore_index=True)
            else:
                table = pd.concat([known[before < after.min()], table])
        scores = np.full(len(given), np.nan)
        scores[frame[_PLACE]] = log_pseudolikelihood(self.network_, table)[-len(frame) :] - unseen
        return scores

    def score(self, X: AnyTable, y: None = None) -> float:
        """The mean of `score_samples`. Higher is better."""
        return float(self.score_samples(X).mean())

    def _frame(self, X: AnyTable, settings: Settings, reset: bool) -> pd.DataFrame:
        """Tables may hold text and dates, so only arrays go through scikit-learn's conversion."""
        X = X.table if isinstance(X, Dataset) else X
        named = hasattr(X, "columns")
        least = {"ensure_min_samples": MIN_ROWS, "ensure_min_features": 2} if reset else {}
        X = validate_data(
            self, X, reset=reset, skip_check_array=named, ensure_all_finite="allow-nan", **least
        )
        frame = as_frame(X, dict(settings.kinds), settings.adjust_for)
        return frame if reset or named else frame.set_axis(self._columns, axis=1)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
