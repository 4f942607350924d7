"""The estimators by name, and the one place that refuses settings which do not go together."""

from adefgm.additive.estimators import Nodewise, Pseudolikelihood
from adefgm.bases import make_basis
from adefgm.errors import DataError
from adefgm.estimator import Estimator
from adefgm.gaussian.estimators import Correlation, Glasso, Neighborhood, Skeptic
from adefgm.joint.chain_estimator import Joint
from adefgm.joint.importance_estimator import JointImportance
from adefgm.settings import CHOICES, Settings

ESTIMATORS: dict[str, type[Estimator]] = {
    "pseudolikelihood": Pseudolikelihood,
    "nodewise": Nodewise,
    "joint": Joint,
    "joint-importance": JointImportance,
    "glasso": Glasso,
    "skeptic": Skeptic,
    "neighborhood": Neighborhood,
    "correlation": Correlation,
}


def selection_rules(estimator: str) -> tuple[str, ...]:
    """The values of `select` that suit this estimator: a marginal picture has no likelihood to score."""
    return CHOICES["select"] if ESTIMATORS[estimator].conditional else ("auto", "stars")


def estimator_for(settings: Settings) -> type[Estimator]:
    """The estimator that `settings` names, once they are known to make sense for it."""
    name = settings.estimator
    if name not in ESTIMATORS:
        raise DataError(f"There is no estimator {name!r}. Choose from {', '.join(ESTIMATORS)}.")
    for option in settings.changed():
        takers = [other for other, kind in ESTIMATORS.items() if option in kind.options]
        if takers and name not in takers:
            raise DataError(f"{option} does not apply to {name}. Leave it out, or use {' or '.join(takers)}.")
    if (
        "normaliser" in ESTIMATORS[name].options
        and settings.n_samples
        and settings.normaliser == "quadrature"
    ):
        raise DataError("Quadrature draws no samples. Leave n_samples out, or set normaliser to monte-carlo.")
    if settings.select not in selection_rules(name):
        raise DataError(
            f"{name} has no likelihood for {settings.select}. Use {' or '.join(selection_rules(name))}."
        )
    make_basis(settings.basis, settings.size)
    return ESTIMATORS[name]
