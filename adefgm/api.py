"""The functions that most callers need."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from difflib import get_close_matches
from inspect import Parameter, signature
from typing import Any, TypedDict, TypeVar, Unpack

from adefgm.bases import Basis
from adefgm.datasets.dataset import Dataset
from adefgm.errors import DataError
from adefgm.network import Network, Path
from adefgm.progress import Progress, reporting, stage
from adefgm.results import Result
from adefgm.selection.problem import prepare
from adefgm.selection.rules import about_target, choose
from adefgm.settings import Settings
from adefgm.table.checking import AnyTable

Function = TypeVar("Function", bound=Callable[..., Any])


class PathOptions(TypedDict, total=False):
    """The fields of `Settings`, for editors and type checkers. Their defaults and meanings are there."""

    estimator: str
    basis: str | Basis
    size: int | None
    select: str
    n_lambdas: int
    min_ratio: float
    rule: str
    solver: str
    normaliser: str
    n_samples: int | None
    proposal: str
    penalize_nodes: bool
    seed: int
    background: str | Collection[str] | None
    adjust_for: Collection[str]
    kinds: Mapping[str, str]
    links: Collection[tuple[str, str]] | None
    subject: str | bool | None
    time: str | bool | None
    target: str | None


class Options(PathOptions, total=False):
    lam: float | None


def lists_settings(but: str = "") -> Callable[[Function], Function]:
    """Show the fields of `Settings`, with their defaults, in place of a function's `**options`."""

    def decorate(function: Function) -> Function:
        own, fields = signature(function), signature(Settings).parameters
        options = [
            field.replace(kind=Parameter.KEYWORD_ONLY) for field in fields.values() if field.name != but
        ]
        vars(function)["__signature__"] = own.replace(parameters=[*own.parameters.values()][:-1] + options)
        return function

    return decorate


@lists_settings()
def fit(
    table: AnyTable,
    settings: Settings | str | None = None,
    *,
    progress: Progress | bool = False,
    **options: Unpack[Options],
) -> Network:
    """Learn the network of a table whose rows are observations and whose columns are variables.

    `table` is a pandas, Polars or Arrow table, a 2-D array or a `Dataset`. `settings` is an estimator's name
    or an `adefgm.Settings`, whose fields are the further options. Without any, the background, the basis and
    the links all come from the data. `progress` is True for a bar, or a function given the share done.
    """
    chosen = _settings(settings, options)
    with reporting(progress) as report:
        problem = prepare(table, chosen, stage(report, 0, 0.5))
        return _as_network(choose(problem, stage(report, 0.5, 1)), table)


@lists_settings(but="lam")
def fit_path(
    table: AnyTable,
    settings: Settings | str | None = None,
    *,
    progress: Progress | bool = False,
    **options: Unpack[PathOptions],
) -> Path:
    """Learn a network at each of `n_lambdas` penalties, from the empty graph's down to `min_ratio` of it.

    The arguments are those of `fit`. `fit_path(table, network.settings)` is a network's own path.
    """
    if options.get("lam") is not None:
        raise DataError(
            "fit_path tries many penalties, so it takes no lam. Use fit(table, lam=...) for one penalty, "
            "or set n_lambdas and min_ratio."
        )
    chosen = _settings(settings, options)
    with reporting(progress) as report:
        path = prepare(table, chosen, choosing=False).path(report)
    return Path(tuple(_as_network(about_target(network), table) for network in path), path.stop_reason)


def _as_network(result: Result, table: AnyTable) -> Network:
    if not isinstance(table, Dataset):
        return Network.of(result)
    return Network.of(result, groups=table.groups, labels=table.labels)


def _settings(settings: Settings | str | None, options: Mapping[str, Any]) -> Settings:
    known = signature(Settings).parameters
    for name in options.keys() - known:
        close = "".join(f" Did you mean {match}?" for match in get_close_matches(name, known, 1))
        raise DataError(f"There is no option {name!r}.{close} The options are {', '.join(known)}.")
    if isinstance(settings, str):
        return Settings(estimator=settings, **options)
    if not isinstance(settings, Settings | None):
        raise DataError(
            f"The second argument is {settings!r}, and should be an estimator's name or an adefgm.Settings. "
            "Give other options by name, as in lam=0.1."
        )
    return replace(settings or Settings(), **options)
