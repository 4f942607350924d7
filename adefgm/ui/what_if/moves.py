"""Returns as the price moves, in percent, that people type and read."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from adefgm.datasets import Dataset
from adefgm.estimators import ESTIMATORS
from adefgm.plots.edge_sets import plain_edges
from adefgm.plots.network import NodeValues, network_figure
from adefgm.settings import Settings
from adefgm.ui.charts import show_figure
from adefgm.ui.what_if.subject import Subject

LARGEST_TYPICAL_RETURN = 0.1


@dataclass(frozen=True)
class Moves:
    log: bool
    factor: float

    @classmethod
    def of(cls, dataset: Dataset) -> "Moves | None":
        """None unless the table holds returns. Those that a file gives as such are price moves already."""
        if not dataset.is_returns:
            return None
        if dataset.table.select_dtypes("number").abs().median().median() >= LARGEST_TYPICAL_RETURN:
            return cls(False, 1)
        return cls(dataset.logarithmic, 100)

    def shown(self, returns: Any) -> Any:
        return self.factor * (np.expm1(returns) if self.log else returns)

    def meant(self, percent: float) -> float:
        return float(np.log1p(percent / self.factor) if self.log else percent / self.factor)


def signed(percent: float) -> str:
    return f"{round(percent, 1) + 0.0:+.1f}%".replace("-", "−")


def with_model(subject: Subject) -> tuple[Subject, str]:
    """The default estimator in place of one that has no model to draw from, and a sentence that says so."""
    settings, estimator = subject.settings, ESTIMATORS[subject.settings.estimator]
    if "basis" in estimator.options:
        return subject, ""
    default = Settings(background=settings.background, adjust_for=settings.adjust_for, kinds=settings.kinds)
    note = f"{estimator.title} has no model to draw from, so this uses the default estimator. "
    return replace(subject, settings=default), note


def show_on_network(subject: Subject, title: str, values: pd.Series, key: str) -> None:
    """The network with each node coloured and sized by its value."""
    fit, dataset, shown = subject.fit(), subject.dataset, NodeValues(title, values.to_dict(), "+.2f")
    figure = network_figure(
        fit.network.names,
        fit.positions,
        plain_edges(fit.network),
        dataset.groups,
        dataset.labels,
        height=440,
        colours=shown,
        sizes=shown,
    )
    show_figure(figure, key, alt=f"The network, with nodes coloured by: {title}")
